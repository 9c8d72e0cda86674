//! The headers that a source in CUDA C may include although no file has them.
//!
//! Device code gets their contents from the device library. Host code is skipped, so it needs none.

use super::Preprocessor;
use super::expand::MacroState;
use crate::front::c::context::Result;
use crate::front::c::source::{FileId, SourceSpan, lossy_text};
use crate::front::c::token::Token;
use crate::front::c::warning::Warning;

#[derive(Clone, Copy, PartialEq, Eq)]
enum HeaderKind {
    /// A header of CUDA's that the device library replaces. No file of this name is read.
    Replaced,
    /// The same, with a name that a program may also give to a header of its own.
    ReplacedIfNvidias,
    /// A header of the C library, whose part for devices is in the device library.
    Provided,
    /// Any other header of C, C++, an operating system or the CUDA toolkit.
    System,
    Unknown,
}

const REPLACED: &str = "cooperative_groups.h cuda.h cuda_bf16.h cuda_bf16.hpp \
    cuda_device_runtime_api.h cuda_fp16.h cuda_fp16.hpp cuda_profiler_api.h cuda_runtime.h \
    cuda_runtime_api.h device_atomic_functions.h device_double_functions.h \
    device_launch_parameters.h cooperative_groups/reduce.h cooperative_groups/scan.h \
    sm_11_atomic_functions.h sm_12_atomic_functions.h sm_13_double_functions.h \
    sm_20_atomic_functions.h sm_20_intrinsics.h sm_30_intrinsics.h sm_32_atomic_functions.h \
    sm_32_intrinsics.h sm_35_atomic_functions.h sm_35_intrinsics.h sm_60_atomic_functions.h \
    sm_61_intrinsics.h cupy/complex.cuh";

const REPLACED_IF_NVIDIAS: &str = "builtin_types.h common_functions.h device_functions.h \
    device_types.h driver_functions.h driver_types.h host_config.h host_defines.h \
    library_types.h math_constants.h math_functions.h vector_functions.h vector_types.h";

/// Headers of C, without their `.h`. C++ spells each with a `c` in front.
const PROVIDED: &str = "assert float inttypes iso646 limits math stdalign stdbool stddef stdint \
    stdio stdlib string";

const OTHER_C: &str = "complex ctype errno fenv locale setjmp signal stdarg stdatomic stdnoreturn \
    tgmath threads time uchar wchar wctype";

const CPP: &str = "algorithm any array atomic barrier bit bitset charconv chrono codecvt compare \
    complex concepts condition_variable coroutine deque exception execution filesystem format \
    forward_list fstream functional future initializer_list iomanip ios iosfwd iostream istream \
    iterator latch limits list locale map memory memory_resource mutex new numbers numeric \
    optional ostream queue random ranges ratio regex scoped_allocator semaphore set shared_mutex \
    source_location span sstream stack stdexcept stop_token streambuf string string_view \
    strstream syncstream system_error thread tuple type_traits typeindex typeinfo unordered_map \
    unordered_set utility valarray variant vector version";

/// Headers of operating systems, host compilers and the CUDA toolkit, without their `.h`.
const OTHER_SYSTEM: &str = "alloca byteswap conio cpuid cxxabi direct dirent dlfcn emmintrin \
    endian err execinfo fcntl features getopt glob grp immintrin intrin io libgen malloc memory \
    mm_malloc mmintrin netdb nmmintrin omp pmmintrin poll process pthread pwd regex sched \
    semaphore smmintrin strings syslog sysexits tchar termios tmmintrin unistd utime values \
    windows Windows winsock winsock2 x86intrin xmmintrin arm_neon \
    channel_descriptor cuComplex cublas cublasLt cublasXt cublas_api cublas_v2 cudaGL \
    cudaProfiler cuda_awbarrier cuda_fp4 cuda_fp6 cuda_fp8 cuda_gl_interop cuda_occupancy \
    cuda_pipeline cuda_pipeline_primitives cuda_surface_types cuda_texture_types cudnn cufft \
    cufftXt cufftw cufile cupti curand curand_kernel curand_mtgp32_host curand_normal \
    curand_uniform cusolverDn cusolverSp cusparse cusparseLt cusparse_v2 mma nccl npp nppi npps \
    nvToolsExt nvfunctional nvjpeg nvml nvrtc surface_functions surface_types \
    texture_fetch_functions texture_types";

const SYSTEM_FOLDERS: &str = "arpa asm bits cooperative_groups crt cub cuda experimental ext \
    linux mach net netinet nv nvtx3 sys thrust tr1";

fn kind_of(name: &str) -> HeaderKind {
    let is_in = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    let stem = name.strip_suffix(".h").unwrap_or(name);
    let c_stem = name.strip_suffix(".h").or(name.strip_prefix('c')).unwrap_or_default();
    let folder = name.split_once('/').map_or("", |(folder, _)| folder);
    if is_in(REPLACED, name) {
        HeaderKind::Replaced
    } else if is_in(REPLACED_IF_NVIDIAS, name) {
        HeaderKind::ReplacedIfNvidias
    } else if is_in(PROVIDED, c_stem) {
        HeaderKind::Provided
    } else if is_in(OTHER_C, c_stem)
        || is_in(CPP, name)
        || is_in(OTHER_SYSTEM, stem)
        || is_in(SYSTEM_FOLDERS, folder)
    {
        HeaderKind::System
    } else {
        HeaderKind::Unknown
    }
}

/// Returns whether the device library stands in for a header.
pub fn is_built_in(name: &[u8]) -> bool {
    !matches!(kind_of(&lossy_text(name)), HeaderKind::System | HeaderKind::Unknown)
}

impl Preprocessor<'_> {
    /// Finds the file for an `#include` of CUDA C. Returns `None` if the header is skipped.
    pub(super) fn find_or_skip_header(
        &mut self,
        directive: Token,
        name: &[u8],
        is_quoted: bool,
        span: SourceSpan,
    ) -> Result<Option<FileId>> {
        let text = lossy_text(name).replace('\\', "/");
        let kind = kind_of(&text);
        if kind == HeaderKind::Replaced {
            return Ok(None);
        }
        if let Some(id) = self.find_header(name, is_quoted, span)? {
            let is_replaced = kind == HeaderKind::ReplacedIfNvidias && self.is_nvidias(id);
            return Ok((!is_replaced).then_some(id));
        }
        if matches!(&*text, "assert.h" | "cassert") {
            self.define_assert_again(directive);
        }
        if kind == HeaderKind::Unknown && is_quoted {
            return Err(self.missing_header(name, span));
        }
        let is_lacking = matches!(kind, HeaderKind::System | HeaderKind::Unknown);
        if is_lacking && self.skipped_headers.insert(text.clone()) {
            if kind == HeaderKind::Unknown {
                let message = format!(
                    "cannot find `{text}`, so it is skipped; if device code needs it, name its \
                     folder with -I"
                );
                self.cx.warn(Warning::MissingHeader, span, message);
            }
            self.cx.skipped_headers.push(text);
        }
        Ok(None)
    }

    /// Returns whether a file starts with NVIDIA's copyright notice.
    fn is_nvidias(&self, id: FileId) -> bool {
        let text = &self.cx.sources.file(id).text;
        memchr::memmem::find(&text[..text.len().min(256)], b"NVIDIA").is_some()
    }

    /// Defines `assert` by whether `NDEBUG` is defined now, as each `#include <assert.h>` does.
    fn define_assert_again(&mut self, at: Token) {
        let name = Token { symbol: self.cx.symbols.intern(b"assert"), ..at };
        *self.macros.state_mut(name.symbol) = MacroState::Unresolved;
        self.macro_state(name);
    }
}
