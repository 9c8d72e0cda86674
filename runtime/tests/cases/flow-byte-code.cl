// An interpreter: each work-item leaves its switch by break, continue, goto or return.
// launch: 12 / 6
// expect: 13090 236463 2 315562 552372 5 6 110036 741378 515 117645 54998
kernel void k(global int *out) {
    uint code = out[get_global_id(0)], stack[4] = {0}, top = 0, sum = 0;
    for (int fuel = 20; fuel--;) {
        code = code * 1664525 + 1013904223;
        switch (code >> 29) {
        case 0: stack[top++ & 3] = code >> 20; continue;
        case 1: stack[(top - 2) & 3] += stack[(top - 1) & 3];
        case 2: top--; break;
        default: sum = sum * 3 + stack[top & 3]; if (sum & 4) break;
        case 5:
            for (int j = code >> 10 & 3; j--; stack[j] += j) {
                if (stack[j] & 1) goto next;
                if (stack[j] == 6) goto done;
            }
            break;
        case 7: if (fuel < 3) return;
        }
        sum ^= fuel;
    next:;
    }
done:
    out[get_global_id(0)] = sum + top;
}
