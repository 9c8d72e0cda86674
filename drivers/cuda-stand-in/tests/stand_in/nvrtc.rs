//! PTX that NVIDIA's compiler made from small kernels must give what the host computes.
//!
//! `PETRARY_TEST_NVRTC` holds the path of NVRTC's library.

use std::ffi::{CStr, CString, c_char};
use std::io::Write;
use std::path::PathBuf;
use std::ptr::null;
use std::sync::LazyLock;

use libloading::Library;

use crate::Gpu;

static NVRTC: LazyLock<Option<Vec<Library>>> = LazyLock::new(|| {
    let Some(path) = std::env::var_os("PETRARY_TEST_NVRTC").map(PathBuf::from) else {
        assert!(
            std::env::var_os("PETRARY_TEST_REQUIRE").is_none(),
            "PETRARY_TEST_NVRTC is not set"
        );
        // The test harness would capture the output of `eprintln!`.
        _ = writeln!(
            std::io::stderr(),
            "skipped: PETRARY_TEST_NVRTC does not name NVRTC's library"
        );
        return None;
    };
    // NVRTC opens its library of built-ins by name alone, which works only if that library is
    // already loaded or on the library path.
    let beside =
        path.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    let builtins = beside
        .filter(|entry| entry.file_name().to_string_lossy().starts_with("libnvrtc-builtins.so"));
    let paths = builtins.map(|entry| entry.path()).chain([path.clone()]);
    // SAFETY: these libraries are sound to load.
    Some(paths.map(|path| unsafe { Library::new(path) }.unwrap()).collect())
});

fn compile(source: &str) -> Option<String> {
    type Strings = *const *const c_char;
    let library = NVRTC.as_ref()?.last()?;
    let source = CString::new(source).unwrap();
    // CUDA's headers are beside the folder of its libraries.
    let headers =
        PathBuf::from(std::env::var_os("PETRARY_TEST_NVRTC")?).with_file_name("../include");
    let headers = CString::new(format!("-I{}", headers.display())).unwrap();
    // For its cache, NVRTC would call private functions of the driver, which the stand-in lacks.
    let options = [
        c"--gpu-architecture=compute_90".as_ptr(),
        c"--fmad=false".as_ptr(),
        c"--no-cache".as_ptr(),
        headers.as_ptr(),
    ];
    macro_rules! call {
        ($name:expr, $($argument:expr => $ty:ty),*) => {
            library.get::<unsafe extern "C" fn($($ty),*) -> i32>($name.as_bytes())
                .unwrap()($($argument),*)
        };
    }
    // SAFETY: the calls have the types of `nvrtc.h`, and each output buffer has the size that NVRTC
    // reports.
    unsafe {
        let mut program = 0;
        call!("nvrtcCreateProgram", &mut program => *mut usize, source.as_ptr() => *const c_char,
            null() => *const c_char, 0 => i32, null() => Strings, null() => Strings);
        let status = call!("nvrtcCompileProgram", program => usize, options.len() as i32 => i32,
            options.as_ptr() => Strings);
        let getter = if status == 0 { "nvrtcGetPTX" } else { "nvrtcGetProgramLog" };
        let mut bytes = 0;
        call!(format!("{getter}Size"), program => usize, &mut bytes => *mut usize);
        let mut text = vec![0; bytes];
        call!(getter, program => usize, text.as_mut_ptr() => *mut u8);
        call!("nvrtcDestroyProgram", &mut program => *mut usize);
        let text = CStr::from_bytes_until_nul(&text).unwrap().to_str().unwrap();
        assert_eq!(status, 0, "{text}");
        Some(text.to_owned())
    }
}

/// Runs `body` with `ty *data` and the thread's index `i`. Returns `None` if there is no NVRTC.
pub fn run<T: Copy>(
    before: &str,
    ty: &str,
    body: &str,
    [blocks, threads]: [u32; 2],
    mut data: Vec<T>,
) -> Option<Vec<T>> {
    let ptx = compile(&format!(
        "typedef unsigned uint; typedef unsigned long ulong; {before}
        extern \"C\" __global__ void k({ty} *data) {{ \
            int i = blockIdx.x * blockDim.x + threadIdx.x; {body} }}"
    ))?;
    Gpu::new()
        .run(&ptx, blocks, threads, &mut data)
        .unwrap_or_else(|refusal| panic!("{refusal:?}\n{ptx}"));
    Some(data)
}

/// An expression of `a` and `b` in CUDA, and the same in Rust.
type Formula<T> = (&'static str, fn(T, T) -> T);

/// Checks every formula on every pair of values.
fn check_formulas<T: Copy + std::fmt::Debug>(ty: &str, values: &[T], formulas: &[Formula<T>]) {
    let width = 2 + formulas.len();
    let mut body = format!("{ty} *row = data + i * {width}, a = row[0], b = row[1];");
    body.extend(
        formulas.iter().enumerate().map(|(index, (text, _))| format!("row[2 + {index}] = {text};")),
    );
    let pairs = values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b)));
    let data = pairs
        .flat_map(|(a, b)| std::iter::once(a).chain(std::iter::repeat_n(b, width - 1)))
        .collect();
    for row in run("", ty, &body, [values.len() as u32; 2], data)
        .iter()
        .flat_map(|data| data.chunks(width))
    {
        for ((text, host), result) in formulas.iter().zip(&row[2..]) {
            // As text, all NaNs are equal, and the zeros differ.
            assert_eq!(
                format!("{result:?}"),
                format!("{:?}", host(row[0], row[1])),
                "{text} of {:?}",
                &row[..2]
            );
        }
    }
}

fn dot<const N: usize>(a: [impl Into<i32>; N], b: [impl Into<i32>; N]) -> i32 {
    a.into_iter().zip(b).map(|(a, b)| a.into() * b.into()).sum()
}

#[test]
fn words() {
    let formulas: &[Formula<i32>] = &[
        ("(uint)a * b + 7 - b", |a, b| a.wrapping_mul(b).wrapping_add(7).wrapping_sub(b)),
        ("b == 0 || b == -1 ? 0 : a / b", |a, b| if b == 0 || b == -1 { 0 } else { a / b }),
        ("b == 0 || b == -1 ? 0 : a % b", |a, b| a.checked_rem(b).unwrap_or(0)),
        ("b ? (uint)a / b : 0", |a, b| (a as u32).checked_div(b as u32).unwrap_or(0) as i32),
        ("a / 7", |a, _| a / 7),
        ("__mulhi(a, b)", |a, b| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        ("__umulhi(a, b)", |a, b| ((u64::from(a as u32) * u64::from(b as u32)) >> 32) as i32),
        ("a >> (b & 31)", |a, b| a >> (b & 31)),
        ("(uint)a >> (b & 31) | (uint)a << (-(uint)b & 31)", |a, b| a.rotate_right(b as u32)),
        ("min(a, b) ^ max((uint)a, (uint)b)", |a, b| a.min(b) ^ (a as u32).max(b as u32) as i32),
        ("__clz(a) + 64 * __popc(b)", |a, b| (a.leading_zeros() + 64 * b.count_ones()) as i32),
        ("__dp4a(a, b, 5)", |a, b| {
            dot(a.to_le_bytes().map(|x| x as i8), b.to_le_bytes().map(|x| x as i8)) + 5
        }),
        ("__dp4a((uint)a, (uint)b, 0u)", |a, b| dot(a.to_le_bytes(), b.to_le_bytes())),
        ("__dp2a_hi(a, b, 0)", |a, b| {
            dot([a as i16, (a >> 16) as i16], [(b >> 16) as i8, (b >> 24) as i8])
        }),
        ("__dp2a_lo((uint)a, (uint)b, 0u)", |a, b| {
            dot([a as u16, (a >> 16) as u16], [b as u8, (b >> 8) as u8])
        }),
        (
            r#"[=] { int r; asm("lop3.b32 %0, %1, %2, 0xff0, 0x1a;" : "=r"(r) : "r"(a), "r"(b));
                return r; }()"#,
            |a, b| (a & b | 0xff0) ^ a,
        ),
        ("__brev(a)", |a, _| a.reverse_bits()),
        ("__byte_perm(a, b, 0x0123)", |a, _| a.swap_bytes()),
        ("(signed char)a * (unsigned short)b", |a, b| i32::from(a as i8) * i32::from(b as u16)),
        ("(uint)a >> 5 & 127", |a, _| a >> 5 & 127),
        ("(a < b) + 2 * ((uint)a <= (uint)b)", |a, b| {
            i32::from(a < b) + 2 * i32::from(a as u32 <= b as u32)
        }),
    ];
    check_formulas(
        "int",
        &[0, 1, -1, 7, -7, 31, 33, 200, 0x1234_5678, i32::MAX, i32::MIN],
        formulas,
    );
}

#[test]
fn long_words() {
    let formulas: &[Formula<i64>] = &[
        ("(ulong)a * b", i64::wrapping_mul),
        ("b == 0 || b == -1 ? 0 : a / b", |a, b| if b == 0 || b == -1 { 0 } else { a / b }),
        ("b ? (ulong)a % b : 0", |a, b| (a as u64).checked_rem(b as u64).unwrap_or(0) as i64),
        ("__mul64hi(a, b)", |a, b| ((i128::from(a) * i128::from(b)) >> 64) as i64),
        ("__umul64hi(a, b)", |a, b| ((u128::from(a as u64) * u128::from(b as u64)) >> 64) as i64),
        ("(long)(int)a * (int)b", |a, b| i64::from(a as i32) * i64::from(b as i32)),
        ("a >> (b & 63) ^ (ulong)a << (b & 63)", |a, b| a >> (b & 63) ^ a << (b & 63)),
        ("__clzll(a) + 128 * __popcll(b)", |a, b| {
            (a.leading_zeros() + 128 * b.count_ones()).into()
        }),
        ("__float_as_uint((float)a)", |a, _| (a as f32).to_bits().into()),
        ("__double_as_longlong((double)(ulong)a)", |a, _| (a as u64 as f64).to_bits() as i64),
    ];
    check_formulas(
        "long",
        &[0, 1, -1, 63, -9, 1 << 32, (1 << 60) + (1 << 36) + 1, i64::MAX, i64::MIN],
        formulas,
    );
}

#[test]
fn floats() {
    let formulas: &[Formula<f32>] = &[
        ("a * b - a", |a, b| a * b - a),
        ("fmaf(a, b, -a)", |a, b| a.mul_add(b, -a)),
        ("a / b", |a, b| a / b),
        ("sqrtf(a)", |a, _| a.sqrt()),
        ("fminf(a, b) + 1", |a, b| a.min(b) + 1.0),
        ("floorf(a) + ceilf(b)", |a, b| a.floor() + b.ceil()),
        ("rintf(a) + truncf(b)", |a, b| a.round_ties_even() + b.trunc()),
        ("__float2int_rz(a)", |a, _| a as i32 as f32),
        ("__float2uint_rz(a)", |a, _| a as u32 as f32),
        ("(a < b) + 2 * (a != b) + 4 * !(a >= b)", |a, b| {
            f32::from(
                u8::from(a < b)
                    + 2 * u8::from(a != b)
                    + 4 * u8::from(a < b || a.is_nan() || b.is_nan()),
            )
        }),
        ("(double)a * b + 0.1", |a, b| (f64::from(a) * f64::from(b) + 0.1) as f32),
    ];
    check_formulas(
        "float",
        &[0.0, -0.0, 1.0, -2.5, 0.1, 3e9, 1e-40, f32::MAX, f32::NEG_INFINITY, f32::NAN],
        formulas,
    );
}

#[test]
fn doubles() {
    let formulas: &[Formula<f64>] = &[
        ("fma(a, b, -a)", |a, b| a.mul_add(b, -a)),
        ("a / b + sqrt(fabs(a))", |a, b| a / b + a.abs().sqrt()),
        ("fmax(a, b) + 1", |a, b| a.max(b) + 1.0),
        ("(float)a", |a, _| f64::from(a as f32)),
        ("a == a ? __double2ll_rz(a) : 0", |a, _| a as i64 as f64),
    ];
    check_formulas(
        "double",
        &[0.0, 1.0, -2.5, 0.1, 1e19, 5e-324, f64::MAX, f64::INFINITY, f64::NAN],
        formulas,
    );
}

#[test]
fn library_functions() {
    let inputs: Vec<f32> = (1..=64).map(|i| i as f32 * 0.37).collect();
    let body = "float x = data[i]; data[i] = expf(x * 0.1f) + logf(x) + sinf(x) + powf(x, 1.5f);";
    for (result, x) in
        run("", "float", body, [2, 32], inputs.clone()).into_iter().flatten().zip(inputs)
    {
        let expected = (x * 0.1).exp() + x.ln() + x.sin() + x.powf(1.5);
        assert!((result - expected).abs() <= 1e-5 * expected.abs().max(1.0), "{result} for {x}");
    }
}

#[test]
fn shared_memory_barriers_and_atomics() {
    let body = "
        __shared__ int tile[64], most;
        int me = threadIdx.x;
        tile[me] = data[2 + i];
        if (me == 0) most = -1;
        __syncthreads();
        atomicMax(&most, tile[63 - me]);
        __syncthreads();
        for (int step = 32; step; step /= 2) {
            if (me < step) tile[me] += tile[me + step];
            __syncthreads();
        }
        if (me == 0) atomicAdd(data, tile[0]);
        for (int old = 0, seen; (seen = atomicCAS(data + 1, old, old + most)) != old;) old = seen;";
    let Some(data) = run("", "int", body, [3, 64], [0, 0].into_iter().chain(0..192).collect())
    else {
        return;
    };
    assert_eq!(data[..2], [191 * 192 / 2, 64 * (63 + 127 + 191)]);
}

#[test]
fn calls_generic_pointers_tables_and_vectors() {
    let before = "
        __constant__ int primes[] = {2, 3, 5, 7};
        struct Pair { int low; long high; };
        __device__ __noinline__ Pair bump(int *p, int by) { *p += by; return {*p, *p * 10L}; }
        __device__ __noinline__ int pick(int n, int x) {
            switch (n) { case 0: return x + 1; case 1: return x * x; case 2: return x << 3; \
                case 3: return x / 3;
                case 4: return x ^ 9; case 5: return -x; default: return 0; }
        }";
    let body = "
        __shared__ int tile[8];
        int4 v = ((int4 *)data)[i];
        int own[4] = {v.x, v.y, v.z, v.w};
        tile[i] = 100;
        Pair pair = bump(i & 1 ? tile + i : own + i / 2, primes[i & 3]);
        ((int4 *)data)[i] = make_int4(pair.low, pair.high, pick(i, v.w), own[i / 2] + tile[i]);";
    let Some(data) = run(before, "int", body, [1, 8], (0..32).collect()) else { return };
    for (i, row) in (0..).zip(data.chunks(4)) {
        let prime = [2, 3, 5, 7][i as usize & 3];
        let own = 4 * i + i / 2;
        let x = 4 * i + 3;
        let low = prime + if i & 1 == 1 { 100 } else { own };
        let picked = [x + 1, x * x, x << 3, x / 3, x ^ 9, -x, 0, 0][i as usize];
        assert_eq!(row, [low, low * 10, picked, own + 100 + prime]);
    }
}
