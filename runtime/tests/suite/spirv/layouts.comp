#version 450
// Reads and writes memory whose layout the shader gives. `line` gets that of a failed check.
#define CHECK(test) if (!(test)) line = __LINE__
layout(local_size_x = 1) in;

struct Item { vec3 place; float weight; mat2 turn; };
layout(binding = 0) buffer Outcome { int line; };
// The host fills these with 0.0, 1.0, 2.0 and so on.
layout(binding = 1, std140) uniform Given {
    float spaced[2];
    layout(row_major) mat2x3 rows;
    mat2x3 columns;
    Item items[2];
} given;
layout(binding = 2, std430) buffer Packed { float first; Item items[]; } packed;
layout(push_constant) uniform Pushed { uint one; vec2 pair; } pushed;

int calls = 3;
void count(inout int total) { total += ++calls; }

void main() {
    uint one = pushed.one;
    CHECK(pushed.pair == vec2(5, 6));
    CHECK(given.spaced[one] == 4);
    CHECK(given.rows == mat2x3(8, 12, 16, 9, 13, 17));
    CHECK(given.rows[one] == vec3(9, 13, 17) && given.rows[0][one] == 12);
    CHECK(given.columns == mat2x3(20, 21, 22, 24, 25, 26));
    Item items[2] = given.items;
    CHECK(items[one].place == vec3(40, 41, 42) && items[one].weight == 43);
    CHECK(items[one].turn == mat2(44, 45, 48, 49));
    CHECK(packed.items.length() == 7);
    CHECK(packed.items[one].turn == mat2(16, 17, 18, 19));
    packed.items[0] = items[one];
    CHECK(packed.items[one - 1].turn[1] == vec2(48, 49) && packed.items[1].place.x == 12);
    const int table[3] = { 7, 8, 9 };
    int total = table[one];
    count(total);
    count(total);
    CHECK(total == 17 && calls == 5);
}
