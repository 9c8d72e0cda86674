//! Large CUDA C works, and runaway CUDA C gets an error. Tests run on threads of 2 MiB.

use crate::large::joined;
use crate::support::*;

fn kernel(declarations: &str, body: &str) -> String {
    format!(
        "{declarations} __global__ void k(int *out) {{ int x = out[7], r = 0; {body}; out[0] = r; }}"
    )
}

fn nest(levels: usize, open: &str, inside: &str, close: &str) -> String {
    format!("{}{inside}{}", open.repeat(levels), close.repeat(levels))
}

const WRAPPER: &str = "template <class T> struct W { static const int n = T::n + 1; };
    struct Z { static const int n = 0; };";

#[test]
fn ordinary_large_input_works() {
    let table = format!("__device__ const int t[] = {{{}}};", joined(200_000, |i| format!("{i},")));
    let constants = joined(5000, |i| format!("const int c{} = c{i} + 1;", i + 1));
    let helpers =
        joined(5000, |i| format!("__device__ int f{}(int x) {{ return f{i}(x) + 1; }}", i + 1));
    let host =
        joined(20_000, |i| format!("std::vector<int> h{i}(std::string s) {{ return {{}}; }}"));
    let instances = "template <int N> __device__ int f(int x) { return x + N; }";
    let counting = "template <int N> struct C { enum { n = C<N - 1>::n + 1 }; };
        template <> struct C<0> { enum { n = 0 }; };";
    let fields = format!("struct S {{ {} }};", joined(10_000, |i| format!("int m{i};")));
    let sources = [
        (
            kernel(
                "",
                &(joined(5000, |i| format!("if (x == {}) r = {i}; else ", 4999 - i)) + "r = -1"),
            ),
            4992,
        ),
        (
            kernel(
                "",
                &format!("r = {} -1", joined(5000, |i| format!("x == {} ? {i} : ", 4999 - i))),
            ),
            4992,
        ),
        (kernel("", &format!("r = x{}", " + x".repeat(19_999))), 140_000),
        (kernel("", &format!("r = x{}", " < 8".repeat(20_000))), 1),
        (kernel("", &joined(10_000, |i| format!("int v{i} = x; r += v{i};"))), 70_000),
        (kernel("", &nest(250, "if (x) {", "r = 5;", "}")), 5),
        (kernel("", &format!("r = {}", nest(250, "int(-(", "x", "))"))), 7),
        (kernel("", &format!("r = {}", nest(100, "[&] { return ", "x", "; }()"))), 7),
        (kernel(WRAPPER, &format!("r = {}::n", nest(200, "W<", "Z", ">"))), 200),
        (kernel(&table, "r = t[x * 20000]"), 140_000),
        (kernel(&format!("const int c0 = 0; {constants}"), "r = c5000"), 5000),
        (
            kernel(&format!("__device__ int f0(int x) {{ return x; }} {helpers}"), "r = f5000(x)"),
            5007,
        ),
        (kernel(&host, "r = x"), 7),
        (kernel(instances, &joined(5000, |i| format!("r = f<{i}>(x);"))), 5006),
        (kernel(counting, "r = C<500>::n"), 500),
        (kernel(&fields, "S s = {x}; r = s.m0 + s.m9999"), 7),
    ];
    for (source, expected) in sources {
        let start = &source[..source.len().min(200)];
        let module = translate(&source, "-x cu", &[])
            .unwrap_or_else(|errors| panic!("{start}\n{errors}"))
            .module;
        assert_eq!(first_word(&module), expected, "{start}");
    }
}

#[test]
fn runaway_input_names_the_limit() {
    let deep = |open: &str, close: &str| nest(30_000, open, "1", close);
    let doubling = joined(60, |i| format!("struct D{} {{ D{i} a, b; }};", i + 1));
    let sources = [
        kernel("", &deep("(", ")")),
        kernel("", &deep("out[", "]")),
        kernel("", &deep("int(", ")")),
        kernel("", &deep("{", ";}")),
        kernel("", &deep("if (x) ", "")),
        kernel("", &deep("if constexpr (0) ", "")),
        kernel("", &deep("!", "")),
        kernel("", &deep("[] { return ", "; }()")),
        kernel("", &format!("int a = {}", deep("{", "}"))),
        kernel("", &format!("int {}p", "*".repeat(30_000))),
        kernel(WRAPPER, &format!("r = {}::n", nest(30_000, "W<", "Z", ">"))),
        kernel(&deep("namespace n {", "}"), ""),
        kernel(&format!("struct S {{ {} }};", nest(30_000, "struct {", "int x;", "};")), "S object"),
        kernel("template <int N> struct R { enum { n = R<N + 1>::n }; };", "r = R<0>::n"),
        kernel("template <class T> struct R : R<T *> {};", "R<int> object"),
        kernel("template <int N> __device__ int f() { return f<N + 1>(); }", "f<0>()"),
        kernel("struct Z {}; template <int N> __device__ auto f(Z z) -> decltype(f<N + 1>(z));", "f<0>(Z())"),
        kernel(
            "template <int N, long M> struct B { enum { n = B<N - 1, 2 * M>::n + B<N - 1, 2 * M + 1>::n }; };
            template <long M> struct B<0, M> { enum { n = 0 }; };",
            "r = B<40, 1>::n",
        ),
        kernel(&format!("struct D0 {{ char c[2]; }}; {doubling}"), "r = sizeof(D60)"),
        kernel("struct A { __device__ ~A() { __syncthreads(); } };", &joined(300, |i| format!("A a{i};"))),
    ];
    for source in sources {
        let errors = errors(&source, "-x cu");
        assert!(
            errors.lines().next().unwrap().contains("limit"),
            "{}\n{errors:.300}",
            &source[..90]
        );
    }
}
