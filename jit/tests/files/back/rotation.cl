// A 64-bit rotation by a constant is two funnel shifts, here of the swapped words.
//
// targets: ptx

kernel void k(global ulong *out) { *out = rotate(*out, 50ul); }
