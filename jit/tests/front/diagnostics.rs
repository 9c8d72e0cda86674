//! The errors and warnings that invalid source gets, with their positions and wording.

use crate::support::*;

/// Statements, each with a phrase that its first error must contain.
const IN_A_KERNEL: &[(&str, &str)] = &[
    ("out[0] = missing;", "`missing` is not declared"),
    ("flaot x = 1;", "unknown type name `flaot`"),
    ("out[0] = sine(1);", "the function `sine` is not declared"),
    ("out[0] = dot((float2)1, (float3)1);", "no overload of `dot` takes (`float2`, `float3`)"),
    ("out[0] = abs(1.5f);", "no overload of `abs`"),
    ("int x; atomic_add(&x, 1);", "no overload of `atomic_add`"),
    ("out[0] = clz(out[1] * 2LL);", "no overload of `clz` takes (`long long`)"),
    ("out[0] = max(1, out[1] * 2LL);", "no overload of `max` takes (`int`, `long long`)"),
    ("atomic_add((global long long *)out, 1);", "no overload of `atomic_add`"),
    ("printf(\"%llu\", out[1] * 2ULL);", "`printf` cannot print `unsigned long long`"),
    ("long2 v = 1; v += out[1] * 2LL;", "cannot take `long2` and `long long`"),
    ("typedef long long V __attribute__((ext_vector_type(2)));", "no vectors of `long long`"),
    ("long long x; __builtin_add_overflow(1, 2, &x);", "cannot take (`int`, `int`"),
    ("long long long x;", "invalid combination"),
    ("enum { HUGE = 1LL << 64 };", "does not fit in 64 bits"),
    ("out[0] = 0x100000000000000000000000000000000;", "does not fit in 128 bits"),
    ("switch (1LL) { case 1LL << 64: case 0: case 1ULL << 64: ; }", "already has that case"),
    ("int x, x;", "already declared"),
    ("const int x = 1; x++;", "read-only"),
    ("1 = 2;", "not an lvalue"),
    ("int a[out[0]];", "must be a constant integer"),
    ("int2 v = {1, 2, 3};", "has 2 lanes"),
    ("__auto_type x;", "a plain name and a value"),
    ("float f; __builtin_add_overflow(1, 2, &f);", "cannot take"),
    ("float sqrt(global int *); sqrt(out);", "never defined"),
    ("int a[2] = {[2] = 1};", "lies outside"),
    ("int a[2] = {[0 ... 2] = 1};", "lies outside"),
    ("int a[2] = {[1 ... 0] = 1};", "range is empty"),
    ("int4 v = (int4)(1, 2, 3);", "has 4 lanes, but this gives 3"),
    ("int4 v = 0; float4 w = v;", "`convert_`"),
    ("int2 v = 0; v.z = 1;", "has no lanes `z`"),
    ("int2 v; v.xx = 1;", "one lane twice"),
    ("int2 v = 0; if (v) return;", "`any` or `all`"),
    ("int2 v = 0; v *= 0.5f;", "cannot take `int2` and `float`"),
    ("out[0] = 1.5f % 2;", "cannot take"),
    ("int *p = out;", "address space"),
    ("local int t[2]; out = (global int *)t;", "address space"),
    ("local int t; out[0] = out == &t;", "different address spaces"),
    ("local int t = 1;", "cannot have an initializer"),
    ("global int g;", "private, local or constant"),
    ("out = 5;", "without a cast"),
    ("struct S { int a; } s; s.b = 1;", "`struct S` has no member `b`"),
    ("struct S *p; p->a = 1;", "is not defined"),
    ("struct S { int a : 3; };", "bit-fields"),
    ("struct S { struct S inner; };", "size of `struct S` is not known"),
    ("struct { int a; union { int a; }; } s;", "already a member named `a`"),
    ("break;", "outside any loop"),
    ("case 1: ;", "outside any `switch`"),
    ("switch (out[0]) { case 1: case 1: ; }", "already has that case"),
    ("goto nowhere;", "no label `nowhere`"),
    ("goto in; out[0] = ({ in: 1; });", "into a statement expression"),
    ("return 1;", "returns `void`"),
    ("int (*f)(int);", "function pointers"),
    ("out[0] = (long)&k;", "function pointers"),
    ("k(out);", "makes `k` recursive"),
    ("int f(int); f(1);", "never defined"),
    ("_Static_assert(sizeof(int) == 2, \"small\");", "static assertion failed: small"),
    ("out[0] = \u{201c}1;", "a curly quote (U+201C)"),
    ("out[0] = 'a;", "not closed"),
    ("out[0] = 08;", "not a valid number"),
    ("image2d_t picture;", "only be the type of a function's parameter"),
    ("struct { image1d_t row; } s;", "only be the type of a function's parameter"),
    ("int f(global image3d_t *);", "an image cannot be pointed to"),
    ("int f(read_only write_only image2d_t);", "conflicts with an earlier access"),
    ("int f(image2d_msaa_t);", "multisampled images"),
    ("printf(1);", "the format of `printf`"),
    ("struct { int a; } s; printf(\"%d\", s);", "`printf` cannot print"),
    ("^{ }();", "-cl-std=CL2.0"),
];

const WITH_BLOCKS: &[(&str, &str)] = &[
    ("int x = 0; ^{ x = 1; }();", "captures a copy of `x`, which cannot be written"),
    ("struct { int a; } s = {0}; ^{ s.a++; }();", "cannot be written"),
    ("int x = 0; ^{ int *p = &x; }();", "which has no address"),
    ("int a[2]; ^{ out[0] = a[0]; }();", "cannot capture an array"),
    ("void (^a)(void) = ^{}, (^b)(void) = out[0] ? a : a;", "must be known when compiling"),
    ("void (^a)(void) = ^{}; a = a;", "read-only"),
    ("int (^a)(void) = ^{};", "declared parameters and result"),
    ("__block int x;", "`__block`"),
    ("global int *p = out; local int **q = &p;", "address space"),
    ("constant int c = 1; const int *p = &c;", "address space"),
    ("pipe int p;", "only be the type of a function's parameter"),
    ("void f(pipe int *p);", "a pipe cannot be pointed to"),
    ("void f(read_write pipe int p);", "never both"),
    ("void f(pipe void p);", "a pipe cannot hold `void`"),
    ("void f(pipe struct { int a[20000]; } p);", "1 to 65536 bytes"),
    ("^(pipe long p) { read_pipe(p, out); };", "points to another type than the packets"),
    ("^(pipe int p, const int *to) { read_pipe(p, to); };", "is read-only"),
    ("^(pipe int p) { write_pipe(p, out); };", "takes (`read_only pipe int`"),
];

const OUTSIDE: &[(&str, &str)] = &[
    ("int counter;", "constant address space"),
    ("constant int a;", "needs an initializer"),
    ("int f(); constant int a = f();", "must be constant"),
    ("kernel int k() { return 1; }", "must return `void`"),
    ("kernel void k(int *p) {}", "global, constant or local"),
    ("kernel void k(bool b) {}", "`bool`"),
    ("void k(bool b) {} kernel void k(bool b);", "`bool`"),
    ("void f() { local int t; }", "must be declared in a kernel"),
    ("void f(int a); void f(float a);", "declared with other types"),
    ("void f() {} void f() {}", "already defined"),
    ("void f(int a, ...);", "variadic"),
    ("void f() { if (1) {", "never closed"),
    ("enum { SELF = SELF };", "`SELF` is not declared"),
    ("typedef int v __attribute__((vector_size(16)));", "not supported"),
    ("constant struct { int n, a[]; } s = {1, {2}};", "too many initializers"),
    ("void f() { extern constant int n; } constant float n = 1;", "another type"),
    ("#define F(...) __VA_OPT__(", "in parentheses"),
    ("#pragma GCC error \"stop\"", "stop"),
    ("#error stop here", "#error stop here"),
    ("#include \"none.h\"", "cannot find the included file `none.h`"),
    ("#if 1", "no `#endif`"),
    ("/* open", "never closed"),
];

#[test]
fn each_mistake_has_its_words() {
    let in_kernel = |body: &str| format!("kernel void k(global int *out) {{\n{body}\n}}");
    let all = (IN_A_KERNEL.iter().map(|&(body, words)| (in_kernel(body), "", words)))
        .chain(WITH_BLOCKS.iter().map(|&(body, words)| (in_kernel(body), "-cl-std=CL2.0", words)))
        .chain(OUTSIDE.iter().map(|&(source, words)| (format!("\n{source}"), "", words)));
    for (source, options, words) in all {
        let errors = errors(&source, options);
        let lines: Vec<_> = errors.lines().collect();
        assert!(
            lines[0].contains(words) && lines[1].contains("src/main.cl:2:"),
            "{source}\ngives\n{errors}"
        );
    }
}

#[test]
fn one_run_reports_every_mistake_and_none_twice() {
    let source = "typedef struct { flaot x; } Point;
Point origin(void);
int twice(int x) {
\treturn x +;
}
kernel void k(global int *out) {
    vec3 v = 1;
    out[0] = v + twice(1, 2);
    for (int i = 0; i < size; i++) { out[i] = size; }
    out[1] = twice(1, 2);
    out[2] = 1
}";
    let expected = "error: unknown type name `flaot`
 --> src/main.cl:1:18
  |
1 | typedef struct { flaot x; } Point;
  |                  ^^^^^
error: expected an expression, found `;`
 --> src/main.cl:4:12
  |
4 |     return x +;
  |               ^
error: unknown type name `vec3`
 --> src/main.cl:7:5
  |
7 |     vec3 v = 1;
  |     ^^^^
error: `size` is not declared
 --> src/main.cl:9:25
  |
9 |     for (int i = 0; i < size; i++) { out[i] = size; }
  |                         ^^^^
error: expected 1 argument(s), found 2
  --> src/main.cl:10:14
   |
10 |     out[1] = twice(1, 2);
   |              ^^^^^^^^^^^
note: the parameters are declared here
 --> src/main.cl:3:5
  |
3 | int twice(int x) {
  |     ^^^^^
error: expected `;` after this
  --> src/main.cl:11:14
   |
11 |     out[2] = 1
   |              ^
";
    assert_eq!(errors(source, ""), expected);
}

#[test]
fn a_long_line_is_cut_around_the_place() {
    let errors = errors(format!("constant int a[] = {{{0} oops, {0}}};", "1, ".repeat(500)), "");
    let lines: Vec<_> = errors.lines().collect();
    assert!(lines[3].len() < 200 && lines[3].find("oops") == lines[4].find('^'), "{errors}");
}

#[test]
fn warnings_can_be_hidden_or_fatal() {
    let source = "#pragma wibble\n__attribute__((wobble)) kernel void k(global int *out) \
        { global float *p = out; }";
    assert_eq!(translate(source, "", &[]).unwrap().warnings.len(), 3);
    assert!(translate(source, "-w", &[]).unwrap().warnings.is_empty());
    assert_eq!(errors(source, "-Werror").matches("error: ").count(), 2);
    assert_eq!(errors(source, "-Werror=unknown-pragmas").matches("error: ").count(), 1);
    let relaxed = "-Werror -Wno-attributes -Wno-error=incompatible-pointer-types -Wno-wibble";
    assert_eq!(translate(source, relaxed, &[]).unwrap().warnings.len(), 2);
    assert_eq!(translate(source, "-Werror -Wno-error", &[]).unwrap().warnings.len(), 3);
    let unknown_extension = "#pragma OPENCL EXTENSION wibble : enable\nkernel void k() {}";
    assert!(errors(unknown_extension, "-Werror").contains("error: the extension `wibble`"));
}

#[test]
fn what_clang_only_warns_of_has_a_warning_under_its_name() {
    let statements = [
        ("int a[2] = {1, 2, 3};", "excess-initializers"),
        ("struct { int a; } s = {a: 1};", "gnu-designator"),
        ("const x = 1;", "implicit-int"),
        ("out[0] = out == 5;", "pointer-integer-compare"),
        ("out = out[0] ? out : 1;", "conditional-type-mismatch"),
        ("uint e; frexp(1.0f, &e);", "pointer-sign"),
        ("out[0] = clz(1ULL);", "long-long"),
        ("out[0] = rotate(out[1] * 3ULL, 1UL);", "long-long"),
        ("out[0] =\u{a0}1;", "unicode-whitespace"),
        ("#pragma pack(3)", "ignored-pragmas"),
    ];
    for (statement, name) in statements {
        let kernel =
            |before: &str| format!("{before}\nkernel void k(global int *out) {{\n{statement}\n}}");
        let count = |before: &str, options: &str| {
            translate(kernel(before), options, &[]).unwrap().warnings.len()
        };
        let ignore =
            format!("#pragma clang diagnostic push\n#pragma clang diagnostic ignored \"-W{name}\"");
        let counts = [
            count("", ""),
            count("", &format!("-Werror -Wno-{name}")),
            count(&ignore, "-Werror"),
            count(&format!("{ignore}\n#pragma clang diagnostic pop"), ""),
        ];
        assert_eq!(counts, [1, 0, 0, 1], "{statement}");
    }
}
