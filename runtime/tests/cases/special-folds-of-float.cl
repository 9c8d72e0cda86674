// No compiler treats floats as real numbers. A failure gives a line of the included file.
// options: -cl-fp32-correctly-rounded-divide-sqrt
// launch: 12,12 / 12,1
#define T float
#define BITS uint
#define MOST FLT_MAX
#define LEAST FLT_MIN
#include "special-folds.h"
