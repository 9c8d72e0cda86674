// No compiler treats doubles as real numbers. A failure gives a line of the included file.
// needs: double
// launch: 12,12 / 12,1
#define T double
#define BITS ulong
#define MOST DBL_MAX
#define LEAST DBL_MIN
#include "special-folds.h"
