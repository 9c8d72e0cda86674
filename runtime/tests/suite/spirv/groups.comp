#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
// Work-items that cooperate. `line` gets that of a failed check.
#define CHECK(test) if (!(test)) line = __LINE__
layout(local_size_x = 32) in;
layout(binding = 0) coherent buffer Outcome { int line; uint items; };
shared uint values[32];
shared uint total;

void main() {
    uint id = gl_LocalInvocationIndex;
    values[id] = gl_GlobalInvocationID.x;
    if (id == 0) total = 0;
    barrier();
    atomicAdd(total, values[31 - id]);
    atomicAdd(items, 1);
    barrier();
    CHECK(total == 496 + 1024 * gl_WorkGroupID.x);

    // Only the lanes that leave the loop in one round take part in that round's sum.
    uint key = id % 3;
    uint alike = subgroupBallotBitCount(subgroupBallot(key == 0));
    uint counted;
    for (;;) {
        if (key == subgroupBroadcastFirst(key)) {
            counted = subgroupAdd(1u);
            break;
        }
    }
    CHECK(key != 0 || counted == alike);
}
