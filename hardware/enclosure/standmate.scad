// The four printed parts, each lying as it prints, and the whole on a stand. The sizes are in sizes.scad.
include <sizes.scad>

part = "assembly"; // [assembly, parts, case, lid, clamp, head, collisions]

button_names = ["SCAN", "PLAY", "BACK", "NEXT"];
led_names = ["wrong", "right", "open"];
m3_thread = 2.6;
m3_clear = 3.4;
tiny = 0.01;

module outline(height) linear_extrude(height) offset(r = wall) square([inside.x, inside.y]);
module box(from, to) translate(from) cube(to - from);
module along_x(diameter, length) rotate([0, 90, 0]) cylinder(d = diameter, h = length, $fn = 12);

module case() {
    board_z = pi_standoff;
    difference() {
        translate([0, 0, -wall]) outline(inside.z + wall);
        cube(inside + [0, 0, 1]);
        // One window a side suits both Pi 4 and Pi 5, whose sockets are in different places.
        box([inside.x - 1, pi_corner.y + 1, board_z], [inside.x + 5, pi_corner.y + pi_board.y - 1, board_z + 19]);
        box([pi_corner.x + 3, -5, board_z - 2], [pi_corner.x + 60, 1, board_z + 10]);
        box([-5, pi_corner.y + 19, -5], [pi_corner.x + 8, pi_corner.y + 37, board_z + 2]);  // the SD card
        box([-5, 36, inside.z - ribbon_slot.y], [1, 36 + ribbon_slot.x, inside.z + 1]);
        for (hole = flange_holes) translate([-5, hole[0], hole[1]]) along_x(m3_clear, 6);
        // Air comes in at the bottom and leaves at the top.
        for (x = [14 : 9 : inside.x - 14], y = [-5, inside.y - 1]) translate([x - 1.5, y, 22]) cube([3, 6, 22]);
    }
    for (hole = pi_holes) translate(pi_corner + hole) difference() {
        translate([0, 0, -tiny]) cylinder(d = 6, h = pi_standoff, $fn = 12);
        cylinder(d = 2.2, h = pi_standoff + 1, $fn = 8);
    }
    for (place = post_places) translate(place) difference() {
        translate([0, 0, inside.z / 2 - tiny]) cube([post + 2 * tiny, post + 2 * tiny, inside.z], center = true);
        translate([0, 0, inside.z - 12]) cylinder(d = m3_thread, h = 13, $fn = 8);
    }
}

module lid() {
    module label(words, size) translate([0, 0, wall - 0.6]) linear_extrude(1)
        text(words, size, "Liberation Sans:style=Bold", halign = "center", valign = "baseline", $fn = 4);
    module hole(diameter) translate([0, 0, -1]) cylinder(d = diameter, h = wall + 2);
    difference() {
        outline(wall);
        for (place = post_places) translate(place) hole(m3_clear, $fn = 10);
        for (number = [0 : 3]) translate(button_places[number]) {
            hole(button_hole, $fn = 32);
            translate([0, 11]) label(button_names[number], 3.6);
        }
        for (number = [0 : 2]) translate(led_places[number]) {
            hole(led_hole);
            translate([0, -10]) label(led_names[number], 4);
        }
        for (x = [14 : 9 : inside.x - 14]) translate([x - 1.5, 8, -1]) cube([3, 20, wall + 2]);
    }
}

// The boom, with a screw from below that holds it.
module boom_hole(from_z, to_z, screw_z) {
    side = boom_side + slack;
    box([boom_x - side / 2, -side / 2, from_z], [boom_x + side / 2, side / 2, to_z]);
    translate([boom_x, 0, screw_z]) rotate([90, 0, 0]) cylinder(d = m3_thread, h = clamp_width, $fn = 8);
}

function case_corner() = [case_x, -(flange_holes[0][0] + flange_holes[1][0]) / 2, case_z];

module on_boom() translate([0, boom_y, 0]) children();

module clamp() on_boom() {
    back = -desk_thickest - 2;
    screw = [desk_edge - grip / 2, 0];
    difference() {
        union() {
            box([desk_edge - grip, -clamp_width / 2, back - jaw], [desk_edge + socket_side, clamp_width / 2, jaw]);
            box([desk_edge, -clamp_width / 2, 0], [desk_edge + socket_side, socket_side / 2, boom_start + socket_depth + 20]);
        }
        box([desk_edge - grip - 1, -clamp_width, back], [desk_edge, clamp_width, 0]);
        boom_hole(boom_start, lens_height, jaw + 10);
        // Two M5 thumb screws, each through a nut that is sunk in the back jaw.
        for (y = [-12, 12]) translate([screw.x, y, back]) {
            translate([0, 0, -jaw - 1]) cylinder(d = 5.5, h = jaw + 2, $fn = 12);
            translate([0, 0, -4]) cylinder(d = 9.6, h = 5, $fn = 6);
        }
        for (hole = flange_holes) translate(case_corner() + [-wall - 12, hole[0], hole[1]]) along_x(m3_thread, 13);
    }
}

// The lens is the origin here, and looks along -z.
module at_camera() translate(lens) rotate([0, tilt, 0]) children();

module head() {
    underside = boom_y - socket_side / 2;
    difference() {
        union() {
            box([boom_x - socket_side / 2, underside, head_top - head_depth], [boom_x + socket_side / 2, boom_y + socket_side / 2, head_top]);
            at_camera() {
                box([-plate.x / 2, underside, plate_height], [plate.x / 2, plate.y / 2, plate_height + plate.z]);
                for (hole = camera_holes) translate([hole.x, hole.y, lens_reach]) cylinder(d = 4.4, h = camera_standoff + tiny, $fn = 12);
            }
        }
        on_boom() boom_hole(0, head_top - 4, head_top - 17);
        at_camera() for (hole = camera_holes) translate([hole.x, hole.y, 0]) cylinder(d = 2.2, h = 30, $fn = 8);
    }
}

module camera() at_camera() {
    box([-14.4, -12.5, lens_reach - 1.1], [9.5, 12.5, lens_reach - 0.1]);
    box([3.8, -11, lens_reach - 0.1], [9.5, 11, lens_reach + 2.8]);  // the ribbon's socket, on the back
    box([-5.5, -5.5, 0], [5.5, 5.5, lens_reach - 1]);
}

module pi() translate([pi_corner.x, pi_corner.y, pi_standoff + 0.1]) {
    cube([pi_board.x, pi_board.y, 1.4]);
    box([66, 2, 1.4], [88, 54, 17.4]);     // USB and Ethernet
    box([6, -1.5, 1.4], [58, 7, 7.4]);     // power and HDMI
    box([7, 50, 1.4], [58, 55, pi_with_leads]);
}

module boom() on_boom() box([boom_x - boom_side / 2, -boom_side / 2, boom_start + 0.1], [boom_x + boom_side / 2, boom_side / 2, head_top - 4.1]);

module view_of_page(from) hull() {
    translate(from) cube(tiny, center = true);
    translate([0, 0, 0.1]) cube([page.x, page.y, tiny], center = true);
}

module assembly() {
    color("dimgray") box([desk_edge - 480, -160, -4], [desk_edge, 160, -0.2]);
    color("white") cube([page.x, page.y, 0.2], center = true);
    color("black") for (staff = [-4 : 4], line = [-2 : 2]) translate([0, staff * 29 + line * 2.4, 0]) cube([186, 0.7, 0.6], center = true);
    color("orange") { clamp(); head(); }
    color("burlywood") boom();
    color("green") camera();
    on_boom() translate(case_corner()) {
        color("steelblue") case();
        color("lightsteelblue") translate([0, 0, inside.z]) lid();
    }
    color("gold") for (corner = page_corners) hull() for (end = [lens, concat(corner, 0)]) translate(end) cube(0.7, center = true);
}

// Empty when nothing touches what it should not. The speck keeps OpenSCAD from refusing an empty file.
module collisions() {
    translate([0, 0, -500]) cube(1);
    intersection() { head(); camera(); }
    intersection() { boom(); union() { head(); clamp(); camera(); } }
    intersection() { case(); union() { pi(); translate(concat(breadboard_corner, 0.1)) cube(breadboard); } }
    intersection() { view_of_page(lens - [0, 0, 4]); union() { head(); clamp(); boom(); } }
    for (place = led_places) intersection() {
        hull() for (end = [[0, 0, 600], case_corner() + [place.x, place.y + boom_y, inside.z]]) translate(end) cube(1);
        union() { head(); boom(); }
    }
    for (distance = [450, 900]) intersection() { view_of_page([70, 0, distance]); union() { head(); camera(); clamp(); boom(); } }
}

module printed(name) {
    if (name == "case") translate([0, 0, wall]) case();
    if (name == "lid") lid();
    if (name == "clamp") translate([-desk_edge, 0, clamp_width / 2 - boom_y]) rotate([90, 0, 0]) clamp();
    if (name == "head") translate([-lens.x, lens_height, socket_side / 2 - boom_y]) rotate([90, 0, 0]) head();
}

if (part == "assembly") rotate([72, 0, 0]) assembly();
else if (part == "collisions") collisions();
else if (part == "parts") {
    color("steelblue") printed("case");
    color("lightsteelblue") translate([110, 0, 0]) printed("lid");
    color("orange") { translate([60, -50, 0]) printed("clamp"); translate([145, -40, 0]) printed("head"); }
} else printed(part);
