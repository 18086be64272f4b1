"""The kit's drawings, made from the code that they describe: python -m hardware.draw"""
