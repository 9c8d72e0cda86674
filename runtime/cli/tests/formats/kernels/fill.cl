#include <index.h>

kernel void fill(global int *x) {
    x[INDEX] = VALUE;
}
