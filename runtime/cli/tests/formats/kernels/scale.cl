#include "index.h"

kernel void scale(global TYPE *x) {
    x[INDEX] = x[INDEX] * FACTOR + OFFSET;
}
