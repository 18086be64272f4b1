// Every size of the enclosure and the camera arm, in millimetres, and the clearances that they must keep.
// Seen by the player, x runs right, y up and z towards them; the page's centre is the origin.

/* [Your stand and parts] */
desk_thickest = 20;   // the clamp takes any desk up to this
boom_side = 12;       // a square wooden or aluminium rod
button_hole = 16.4;   // for 16 mm panel buttons
button_nut = 22;      // across the corners
button_depth = 26;    // behind the panel, with its wires bent over
led_hole = 5.1;
ribbon_length = 500;

/* [Printing] */
wall = 2.4;
slack = 0.3;          // added to a hole that something slides into
print_bed = 150;

/* [Camera] */
lens_height = 290;    // above the page
field_degrees = [41, 66];  // Camera Module 3 on its side
sensor_px = [2592, 4608];

/* [Hidden] */
$fn = 20;
page = [216, 297];    // holds both US Letter and A4
pi_board = [85, 56];
pi_holes = [for (x = [3.5, 61.5], y = [3.5, 52.5]) [x, y]];
pi_standoff = 4;
pi_with_leads = 30;   // the board, its header and jumper leads
breadboard = [47, 35, 24];  // with its leads
camera_holes = [for (x = [0, -12.5], y = [-10.5, 10.5]) [x, y]];  // from the lens; the ribbon leaves towards +x
camera_standoff = 5;
lens_reach = 9;       // in front of the camera's board

// The case, from its inner corner. The Pi lies along the lower wall with its USB sockets to the right.
inside = [92, 100, 52];
pi_corner = [inside.x - pi_board.x - 1, 1.5];
post = 7;
post_places = [[post / 2, 63], [inside.x - post / 2, 63], [post / 2, inside.y - post / 2], [inside.x - post / 2, inside.y - post / 2]];
button_places = [for (number = [0 : 3]) [inside.x / 2 + (number - 1.5) * 22.5, 79]];
led_places = [for (number = [0 : 2]) [inside.x / 2 + (number - 1) * 27, 50]];
breadboard_corner = [(inside.x - breadboard.x) / 2, 62];
flange_holes = [[6, 28], [24, 28]];  // y and z, low on the left wall, so that the panel stands above the boom
ribbon_slot = [20, 3];

// The clamp grips the desk's right edge, beside the page.
grip = 16;
jaw = 8;
clamp_width = 44;
desk_edge = page.x / 2 + grip + 2;
socket_side = boom_side + slack + 2 * 4;
socket_depth = 36;
boom_x = desk_edge + socket_side / 2;
boom_y = -26;
boom_start = -desk_thickest - jaw + 4;
case_x = desk_edge + socket_side + wall;
case_z = -desk_thickest - jaw - 2 + wall;

// The camera sits just above the boom's end, level with the page's middle, and looks across at it.
lens = [boom_x - 8, 0, lens_height];
function bearing(x) = atan((lens.x - x) / lens.z);
tilt = (bearing(page.x / 2) + bearing(-page.x / 2)) / 2;
plate = [32, 30, 3];
plate_height = lens_reach + camera_standoff;  // from the lens to the plate's face
head_depth = 26;
head_top = lens_height + 20;
boom_length = head_top - 4 - boom_start;

// A point of the page as the camera sees it: across, up and away.
function seen(point) = let (x = point.x - lens.x)
    [x * cos(tilt) + lens.z * sin(tilt), point.y, lens.z * cos(tilt) - x * sin(tilt)];
page_corners = [for (x = [-1, 1], y = [-1, 1]) [x * page.x / 2, y * page.y / 2]];
function share_of_view(point) = let (at = seen(point))
    max([for (axis = [0, 1]) abs(at[axis]) / at.z / tan(field_degrees[axis] / 2)]);
focal_px = sensor_px.y / 2 / tan(field_degrees.y / 2);
staff_space = 1.75;
least_space_px = staff_space * focal_px / max([for (corner = page_corners) seen(corner).z]);

// The player sits 45 to 90 cm from the page, and their right eye sways up to 70 mm right of its centre.
head_left = lens.x - 22;
function sight_x(eye_distance) = page.x / 2 + (70 - page.x / 2) * (lens_height - 15) / eye_distance;

assert(max([for (corner = page_corners) share_of_view(corner)]) <= 0.9, "the page needs a 10 % margin in the picture");
assert(least_space_px >= 14, "the far side of the page has too few pixels");
assert(head_left > max(sight_x(450), sight_x(900)), "the camera hides part of the page from the player");
assert(desk_edge - grip > page.x / 2, "the clamp covers the page");
assert(boom_length + 150 <= ribbon_length, "the ribbon is too short for the boom");
assert(button_places[1].x - button_places[0].x >= button_nut, "the buttons' nuts touch");
assert(button_places[0].x >= button_nut / 2, "a button's nut touches the wall");
assert(min([for (b = button_places, p = post_places) norm(b - p)]) >= (button_nut + post) / 2, "a nut touches a post");
assert(inside.z >= button_depth + breadboard.z, "the buttons press on the breadboard's leads");
assert(inside.z >= pi_standoff + pi_with_leads + 15, "the lights' leads press on the Pi's");
assert(post_places[0].y - post / 2 > pi_corner.y + pi_board.y, "a post stands on the Pi");
assert(breadboard_corner.y > pi_corner.y + pi_board.y && breadboard_corner.y + breadboard.y < inside.y, "no room for the breadboard");
assert(min([for (h = flange_holes, p = post_places) abs(h[0] - p.y)]) >= post / 2 + 3, "a post is in a screw head's way");
assert(flange_holes[1][0] - flange_holes[0][0] >= boom_side + 5, "the case's screws run into the boom");
assert(max(inside) + 2 * wall <= print_bed, "the case does not fit the printer");

echo(boom_length = boom_length, tilt = tilt, lens = lens, least_space_px = least_space_px);
