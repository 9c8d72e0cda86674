// The field at each particle in a ring of `n` cells, from its own cell and the two beside it. A group takes a cell.
// The inner loop adds into the particle's record in global memory.
#define PARTICLES_IN_A_CELL 120

typedef struct { float x, y, z, charge; } Particle;
typedef struct { float x, y, z, potential; } Field;

kernel void NAME(global const Particle *particles, global Field *out, int n) {
    local Particle home[PARTICLES_IN_A_CELL], sources[PARTICLES_IN_A_CELL];
    int cell = get_group_id(0), first = get_local_id(0), stride = get_local_size(0);
    global Field *fields = out + cell * PARTICLES_IN_A_CELL;
    for (int i = first; i < PARTICLES_IN_A_CELL; i += stride)
        home[i] = particles[cell * PARTICLES_IN_A_CELL + i];
    for (int side = -1; side <= 1; side++) {
        int neighbour = (cell + side + n) % n;
        for (int i = first; i < PARTICLES_IN_A_CELL; i += stride)
            sources[i] = particles[neighbour * PARTICLES_IN_A_CELL + i];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = first; i < PARTICLES_IN_A_CELL; i += stride) {
            for (int j = 0; j < PARTICLES_IN_A_CELL; j++) {
                float dx = home[i].x - sources[j].x, dy = home[i].y - sources[j].y, dz = home[i].z - sources[j].z;
                float strength = sources[j].charge / (1.0f + dx * dx + dy * dy + dz * dz);
                fields[i].x += strength * dx;
                fields[i].y += strength * dy;
                fields[i].z += strength * dz;
                fields[i].potential += strength;
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
