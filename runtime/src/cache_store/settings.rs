//! The cache's settings, and the environment variables that set them.

use std::path::PathBuf;

use super::KernelCache;
use super::folder::Folder;
use crate::error::{Error, Result};
use crate::variables::{parsed, variable};

/// How the cache uses the disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// The cache reads and writes the disk.
    On,
    /// The cache does not use the disk.
    Off,
    /// The cache reads the disk, and never writes it.
    ReadOnly,
    /// Like `On`, but a kernel that is not cached is an [`Error::NotCached`], and is not compiled.
    Required,
}

/// The settings of the kernel cache.
///
/// ```no_run
/// let mut settings = petrary::cache::Settings::from_environment()?;
/// settings.layers.push("/usr/share/my-program/kernels".into());
/// settings.apply()?;
/// # Ok::<(), petrary::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// `PETRARY_CACHE`: `on`, `off`, `read-only` or `required`.
    pub mode: Mode,
    /// `PETRARY_CACHE_DIR`; by default `petrary` in the platform's cache folder.
    pub folder: Option<PathBuf>,
    /// `PETRARY_CACHE_LAYERS`, a list like `PATH`: read-only folders that are searched after
    /// `folder`.
    pub layers: Vec<PathBuf>,
    /// `PETRARY_CACHE_SIZE`: the folder's size limit; by default 1 GiB.
    pub disk_bytes: u64,
    /// `PETRARY_CACHE_MEMORY`: the size limit in memory, with one device open; by default 256 MiB.
    pub memory_bytes: u64,
    /// `PETRARY_CACHE_TRUST=1`: whether to load machine code from folders that other users can
    /// write.
    pub trusts_others: bool,
    /// `PETRARY_RECORD`: a file that records everything the program builds, for a later
    /// [`Warmup`](crate::cache::Warmup).
    pub recording: Option<PathBuf>,
}

impl Settings {
    /// Reads the settings from the environment, with defaults for variables that are unset or
    /// empty.
    pub fn from_environment() -> Result<Self> {
        let mode = |text: &str| match text {
            "on" => Some(Mode::On),
            "off" => Some(Mode::Off),
            "read-only" => Some(Mode::ReadOnly),
            "required" => Some(Mode::Required),
            _ => None,
        };
        let size =
            |name| parsed(name, "a size such as `500MB` or `2GiB`", |text| text.parse().ok());
        let bytes = |size: bytesize::ByteSize| size.as_u64();
        let flag = |text: &str| ["0", "1"].contains(&text).then_some(text == "1");
        let layers = variable("PETRARY_CACHE_LAYERS").unwrap_or_default();
        Ok(Self {
            mode: parsed("PETRARY_CACHE", "`on`, `off`, `read-only` or `required`", mode)?
                .unwrap_or(Mode::On),
            folder: variable("PETRARY_CACHE_DIR")
                .map(Into::into)
                .or_else(|| Some(dirs::cache_dir()?.join("petrary"))),
            layers: std::env::split_paths(&layers)
                .filter(|path| !path.as_os_str().is_empty())
                .collect(),
            disk_bytes: size("PETRARY_CACHE_SIZE")?.map_or(1 << 30, bytes),
            memory_bytes: size("PETRARY_CACHE_MEMORY")?.map_or(256 << 20, bytes),
            trusts_others: parsed("PETRARY_CACHE_TRUST", "`0` or `1`", flag)?.unwrap_or(false),
            recording: variable("PETRARY_RECORD").map(Into::into),
        })
    }

    /// Makes this process use these settings. Call it before anything is built.
    pub fn apply(&self) -> Result<()> {
        let too_late = || Error::invalid("the cache is in use already; apply its settings first");
        if super::CACHE.get().is_some() {
            return Err(too_late());
        }
        super::CACHE.set(Ok(KernelCache::new(self)?)).map_err(|_| too_late())?;
        _ = super::APPLIED.set(self.clone());
        Ok(())
    }

    /// Returns the writable cache folder, whatever the mode is.
    pub fn own_folder(&self) -> Result<Folder> {
        let missing =
            || Error::invalid("this user has no cache folder; name one in PETRARY_CACHE_DIR");
        Ok(Folder::new(self.folder.as_ref().ok_or_else(missing)?, self))
    }
}
