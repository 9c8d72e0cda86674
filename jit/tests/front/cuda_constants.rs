//! C++'s constant expressions: what they give, and why others are refused.

use crate::support::*;

const CUDA: &str = "-x cu";

fn with_kernel(declarations: &str, body: &str) -> String {
    format!("{declarations}\n__global__ void k(int *out) {{ {body} }}")
}

/// Asserts that the expression is a constant with this value, and with no other.
#[track_caller]
fn assert_constant(declarations: &str, locals: &str, expression: &str, value: i64) {
    let asserting = |operator: &str| {
        let assertion =
            format!("static_assert(({expression}) {operator} {value}, \"it differs\");");
        translate(with_kernel(declarations, &format!("{locals} {assertion}")), CUDA, &[])
    };
    if let Err(errors) = asserting("==") {
        panic!("{errors}");
    }
    assert!(asserting("!=").is_err_and(|errors| errors.contains("it differs")));
}

#[track_caller]
fn assert_refused(declarations: &str, locals: &str, expression: &str, reason: &str) {
    let body = format!("{locals} constexpr long value = {expression}; out[0] = value;");
    let errors = errors(with_kernel(declarations, &body), CUDA);
    assert!(errors.contains(reason), "`{reason}` is not in: {errors}");
}

#[test]
fn functions_loop_switch_and_recurse() {
    let declarations = "
        constexpr int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
        constexpr int depth(int n) { return n ? depth(n - 1) + 1 : 0; }
        constexpr int walk(int sum) {
            for (int i = 0; ; i++) {
                switch (i) {
                case 1: continue;
                case 2: sum += 10;
                default: sum += 1; break;
                case 5: return sum;
                }
                do { if (sum & 1) break; sum *= 2; } while (false);
            }
        }";
    assert_constant(declarations, "", "fibonacci(15)", 610);
    assert_constant(declarations, "", "depth(500)", 500);
    assert_constant(declarations, "", "walk(0)", 52);
}

#[test]
fn pointers_keep_their_objects_in_memory() {
    let declarations = r#"
        struct Node { int value; const Node *next; };
        constexpr Node last = {4, nullptr}, first = {3, &last};
        constexpr int total(const Node *node) { return node ? node->value + total(node->next) : 0; }
        constexpr int with_local() { Node own = {20, &first}, copy = own; return total(&copy); }
        constexpr long length(const char *text) {
            const char *end = text;
            while (*end) end++;
            return end > text ? end - text : -1;
        }
        constexpr void swap(int &a, int &b) { int old = a; a = b; b = old; }
        constexpr int swapped() { int a[2] = {1, 2}; swap(a[0], a[1]); return a[0] * 10 + a[1]; }"#;
    assert_constant(declarations, "", "with_local()", 27);
    assert_constant(declarations, "", "length(\"seven\")", 5);
    assert_constant(declarations, "", "swapped()", 21);
    assert_constant(declarations, "", "first.next == &last && first.next != &first", 1);
}

#[test]
fn constructors_fill_objects() {
    let declarations = "
        struct Squares {
            int at[100];
            constexpr Squares() : at{} { for (int i = 0; i < 100; i++) at[i] = i * i; }
            constexpr Squares doubled() const { Squares all = *this; for (int &x : all.at) x *= 2; return all; }
        };
        constexpr Squares squares;";
    assert_constant(declarations, "", "squares.at[99]", 9801);
    assert_constant(
        declarations,
        "constexpr Squares twice = squares.doubled();",
        "twice.at[7]",
        98,
    );
}

#[test]
fn wide_integers_and_floats_compute_as_on_the_host() {
    let declarations = "
        constexpr long high(unsigned long a) { unsigned __int128 wide = a; wide *= a; return wide >> 100; }
        constexpr float rest(float a) { return a * a - 1.00048828125f; }";
    assert_constant(declarations, "", "high(1ul << 60)", 1 << 20);
    // A fused product would keep 2^-24.
    assert_constant(declarations, "", "rest(1.000244140625f) == 0", 1);
}

#[test]
fn what_is_not_evaluated_may_be_anything() {
    let declarations = "
        struct Tag { constexpr operator int() const { return 6; } };
        struct Row { int at[3]; constexpr int size() const { return 3; } };
        constexpr int take(Tag tag) { return tag; }
        constexpr int ratio(int a, int b) { return (b != 0 && a / b > 1) + (b ? a / b : 7); }";
    assert_constant(declarations, "Row row = {out[0]};", "row.size()", 3);
    assert_constant(declarations, "Tag tag;", "take(tag)", 6);
    assert_constant(declarations, "int n = out[0];", "true ? 2 : n", 2);
    assert_constant(declarations, "", "ratio(5, 0)", 7);
}

#[test]
fn values_that_may_change_are_not_constants() {
    let reason = "not a constant";
    assert_refused("", "int n = 3;", "n", reason);
    assert_refused("", "const int n = out[0];", "n", reason);
    assert_refused("__constant__ int n = 3;", "", "n", reason);
    assert_refused("__device__ int n[2] = {1, 2};", "", "n[1]", reason);
    assert_refused("", "int &&n = 3; n = 4;", "n", reason);
    assert_refused("", "", "out != nullptr", reason);
    let constructed = "struct S { int n; __device__ S(int n) : n(n) {} };";
    assert_refused(constructed, "const S s(out[0]);", "s.n", reason);
    let with_mutable = "struct S { mutable int n; };";
    assert_refused(with_mutable, "const S s = {1}; s.n = 2;", "s.n", reason);
}

#[test]
fn faults_are_refused_with_their_reason() {
    for (body, reason) in [
        ("int a[2] = {}; return a[n + 1];", "outside the bounds"),
        ("int a[2] = {}; return a[n - 2];", "outside the bounds"),
        ("return 5 / (n - 1);", "divides by zero"),
        ("int *p = nullptr; return p[n];", "null"),
        ("return *escape(n);", "end of its life"),
        ("return counter = n;", "changes a variable"),
        ("int a = 0, b = 0; return &a < &b;", "different objects"),
        ("return run_time(n);", "not `constexpr`"),
        ("if (n == 0) return 1;", "without returning"),
        ("return f(n + 1);", "512"),
        ("for (;;) { int a[1 << 16] = {}; a[65535] = n; }", "steps"),
    ] {
        let declarations = format!(
            "__device__ int counter;
            __device__ int run_time(int n) {{ return n; }}
            constexpr int *escape(int n) {{ int *p = &n; return p; }}
            __device__ constexpr int f(int n) {{ {body} }}"
        );
        assert_refused(&declarations, "", "f(1)", reason);
    }
}

#[test]
fn a_static_variable_cannot_point_to_a_temporary() {
    let declarations = "constexpr const int *address(const int &n) { return &n; }
        __device__ constexpr const int *pointer = address(3);";
    let errors = errors(with_kernel(declarations, "out[0] = *pointer;"), CUDA);
    assert!(errors.contains("temporary"), "{errors}");
}

#[test]
fn an_endless_loop_is_left_for_run_time_where_no_constant_is_needed() {
    let declarations = "constexpr int endless(int n) { while (n) {} return 0; }";
    let source = with_kernel(declarations, "const int n = endless(1); out[0] = n;");
    assert_eq!(translate(source, CUDA, &[]).err(), None);
}
