// Long chains of `else if` and of early returns nest more deeply than some drivers can follow.
// launch: 8 / 8
// words: 16
// expect: -1 -1 94 86 78 70 62 54 -1 -1 -90 -80 -70 -60 -50 -40
#define FIVE(f, n) f(n) f(n + 1) f(n + 2) f(n + 3) f(n + 4)
#define TWENTY(f, n) FIVE(f, n) FIVE(f, n + 5) FIVE(f, n + 10) FIVE(f, n + 15)
#define HUNDRED(f) TWENTY(f, 0) TWENTY(f, 20) TWENTY(f, 40) TWENTY(f, 60) TWENTY(f, 80)
#define ELSE_IF(n) if (x == n) chosen = *own + n; else
#define RETURN_IF(n) if (x == n) return *own - (n);
__attribute__((noinline)) int search(int x, global int *own) { HUNDRED(RETURN_IF) return -1; }
kernel void k(global int *out) {
    global int *own = out + get_global_id(0);
    int x = 110 - 9 * *own, chosen;
    HUNDRED(ELSE_IF) chosen = -1;
    own[8] = search(x, own);
    *own = chosen;
}
