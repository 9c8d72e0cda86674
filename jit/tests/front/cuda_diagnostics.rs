//! The errors that CUDA C gets, and the kernels that it has.

use crate::support::*;

/// Declarations, statements of a kernel, and a phrase that the first error must contain.
const MISTAKES: &[(&str, &str, &str)] = &[
    ("", "out[0] = missing;", "`missing` is not declared"),
    ("", "std::vector<int> all;", "`std::vector` is not declared"),
    ("", "int x, x;", "already declared"),
    ("", "int x = 1 int y;", "expected `;`"),
    ("", "const int x = 1; x++;", "read-only"),
    ("", "int &r;", "needs an initializer"),
    ("", "int &r = 1;", "it is a temporary value"),
    ("", "float *p = out;", "cannot convert `int *` to `float *` without a cast"),
    ("", "const int *p = out; int *q = p;", "cannot convert `const int *` to `int *`"),
    ("", "static_cast<float *>(out);", "cannot convert"),
    ("", "int a[out[0]];", "must be constant"),
    ("", "int a[2] = {1, 2, 3};", "too many initializers"),
    ("", "auto x;", "an initializer"),
    ("", "__shared__ int x = 1;", "cannot have an initializer"),
    ("", "static int x = out[0];", "must be constant"),
    ("", "static_assert(sizeof(int) == 2, \"short\");", "static assertion failed: short"),
    ("", "int x = 1; [] { return x; }();", "capture it"),
    ("", "int x = 1; [=] { x = 2; }();", "read-only"),
    ("", "printf((char *)out);", "constant string"),
    ("", "float3 a, b; a + b;", "no `operator+` takes (`float3`, `float3`)"),
    ("", "throw 1;", "exceptions are not supported"),
    ("", "try {} catch (...) {}", "exceptions are not supported"),
    ("", "int *p = new int;", "`new` and `delete` are not supported"),
    ("", "asm volatile(\"bar.sync 0;\");", "inline PTX"),
    ("", "tex2D<float>(0, 1.f, 1.f);", "textures"),
    ("texture<float, 1> map;", "map;", "textures"),
    ("struct A { __device__ virtual int f(); };", "A a;", "virtual functions are not supported"),
    ("struct A {}; struct B : virtual A {};", "B b;", "virtual bases"),
    ("struct A { int x; };", "int A::*p;", "pointers to members"),
    (
        "template <class T> __device__ int f(T, int T::* = 0); __device__ int f(...);",
        "f(dim3());",
        "pointers to members",
    ),
    ("struct A { int x : 3; };", "A a; int *p = &a.x;", "no address"),
    ("struct A;", "A a;", "`A` is declared, but not defined"),
    ("struct A { A inner; };", "A a;", "`A` is not complete here"),
    ("struct A : A {};", "A a;", "depends on itself"),
    ("struct A { __device__ explicit A(int); };", "A a = 1;", "cannot convert `int` to `A`"),
    ("struct A { A(const A &) = delete; A() = default; };", "A a, b = a;", "is deleted"),
    ("struct A { __device__ void f(); };", "const A a{}; a.f();", "no overload of `f`"),
    ("struct A { A() : x(1) {} int x; };", "A a;", "host function"),
    ("enum class E { a };", "out[0] = E::a;", "without a cast"),
    ("int f() { return 1; }", "f();", "`f` is a host function"),
    ("extern __device__ int x;", "out[0] = x;", "never defined"),
    ("int x;", "out[0] = x;", "`x` is a host variable"),
    ("__constant__ int x[2];", "x[1] = 1;", "constant memory"),
    ("__device__ int f();", "f();", "never defined"),
    ("struct A { __device__ int &f(); }; __device__ int A::f() {}", "A().f();", "another result"),
    ("__global__ void other() {}", "other();", "can only be launched"),
    ("__device__ int f(long), f(short);", "f(1);", "more than one overload of `f` fits (`int`)"),
    ("__device__ int f(int n) { return n ? f(n - 1) : 0; }", "f(out[0]);", "recursive"),
    ("__device__ auto f(int n) { if (n) return 1; return 1.f; }", "f(1);", "another type"),
    ("template <class T> __device__ T f(T, T);", "f(1, 2.f);", "no overload of `f`"),
    ("template <class T> struct A {};", "A<1> a;", "takes a type"),
    ("template <class T> struct A {};", "A<int, int> a;", "takes 1 argument(s), not 2"),
    ("template <class... T> __device__ int f(T... all) { return all; }", "f(1);", "expanded"),
    ("template <class T> requires true __device__ int f(T);", "f(1);", "concepts"),
    (
        "template <class T> __device__ std::enable_if_t<std::is_pod<T>::value> f(T); __device__ void f(long) {}",
        "f(1);",
        "`std::is_pod` is not declared",
    ),
    (
        "EXPORT __device__ void f(int) {} __device__ void f(long) {}",
        "f(1);",
        "`EXPORT` is not declared",
    ),
    (
        "typedef int Wide __attribute__((aligned(16))); __device__ void f(Wide) {} __device__ void f(long) {}",
        "f(1);",
        "change an alignment",
    ),
    (
        "struct A { int a; }; template <> struct std::tuple_size<A> {};",
        "auto [a] = A();",
        "`std::tuple_size`",
    ),
    (
        "template <class> struct A { template <class> struct B {}; }; template <class T> template <class U> struct A<T>::B<U *> {};",
        "A<int>::B<int *> b;",
        "outside its class template",
    ),
    (
        "constexpr int operator\"\"_k(unsigned long long n) { return n; }",
        "*out = 4_k;",
        "user-defined",
    ),
    ("", "__shared__ int row[2 * blockDim.x];", "`extern __shared__`"),
    ("struct A { __device__ ~A() { __syncthreads(); } };", "{ A a; goto end; } end:;", "jumps"),
];

#[test]
fn each_mistake_has_its_words() {
    for (declarations, body, words) in MISTAKES {
        let source = format!("\n{declarations} __global__ void k(int *out) {{ {body} }}");
        let errors = errors(&source, "-x cu");
        let lines: Vec<_> = errors.lines().collect();
        assert!(
            lines[0].contains(words) && lines[1].contains("src/main.cl:2:"),
            "{source}\ngives\n{errors}"
        );
    }
}

#[test]
fn what_no_kernel_reaches_is_no_error() {
    for (declarations, body, _) in MISTAKES {
        let source = format!("{declarations} __device__ void unused(int *out) {{ {body} }}");
        let outcome = translate(source.clone() + "__global__ void k() {}", "-x cu", &[]);
        assert_eq!(outcome.err(), None, "{source}");
    }
}

#[test]
fn an_error_in_an_instance_says_how_it_is_reached() {
    let source = "template <class T> struct Box { typename T::Inner inner; };
template <class T> __device__ int open(T) { return sizeof(Box<T>); }
__device__ int helper() { return open(1.5f); }
__global__ void k(int *out) {
    out[0] = helper();
    out[1] = first;
    out[2] = second;
}";
    let errors = errors(source, "-x cu");
    let is_heading = |line: &&str| line.starts_with(['e', 'n']) || line.contains("-->");
    let expected = [
        "error: `first` is not declared",
        " --> src/main.cl:6:14",
        "error: `second` is not declared",
        " --> src/main.cl:7:14",
        "error: `float` has no members",
        " --> src/main.cl:1:42",
        "note: in `Box<float>`, instantiated here",
        " --> src/main.cl:2:52",
        "note: in `open<float>`, instantiated here",
        " --> src/main.cl:3:34",
        "note: in `helper`, called here",
        " --> src/main.cl:5:14",
    ];
    assert_eq!(Vec::from_iter(errors.lines().filter(is_heading)), expected);
}

#[test]
fn forgotten_arguments_are_pointed_out() {
    let no_mask = errors("__global__ void k() { __shfl_down_sync(1.f, 1); }", "-x cu");
    assert!(no_mask.contains("takes 3 to 4 arguments"), "{no_mask}");
    let no_call = errors("__global__ void k() { __syncthreads; }", "-x cu -Werror");
    assert!(no_call.contains("does not call it"), "{no_call}");
}

#[test]
fn kernels_have_the_names_of_cpp() {
    let source = "namespace image { __global__ void blur(float *); }
        __global__ void image::blur(float *) {}
        __global__ void fill(int *) {}
        __global__ void fill(const float *, bool) {}
        __global__ void defined_elsewhere();
        template <class T, int N = 2> __global__ void scale(T *) {}
        template __global__ void scale(char *);
        template <> __global__ void scale<short, 3>(short *) {}
        typedef float Real;";
    let module = translate(source, "-x cu '-instantiate=scale<Real, 2 * 2>'", &[]).unwrap().module;
    let mut names = Vec::from_iter(module.kernels.iter().map(|it| it.signature.name.as_str()));
    names.sort_unstable();
    let expected = [
        "fill(const float*, bool)",
        "fill(int*)",
        "image::blur",
        "scale<Real, 2*2>",
        "scale<char, 2>",
        "scale<short, 3>",
    ];
    assert_eq!(names, expected);
    assert!(errors(source, "-x cu -instantiate=scale<4>").contains("takes a type"));
    assert!(errors(source, "-x cu -instantiate=Real").contains("not a kernel"));
}
