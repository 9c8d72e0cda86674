//! File permissions for the cache. Entries hold machine code, so no other user may be able to write
//! any. This is the cache's only platform-specific code.

pub use platform::*;

#[cfg(unix)]
mod platform {
    use std::fs::{DirBuilder, Metadata, OpenOptions, Permissions};
    use std::io;
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
    use std::path::Path;

    use rustix::fs::{AtFlags, CWD, OFlags, Timespec, Timestamps, UTIME_NOW};
    use rustix::process::geteuid;

    /// Returns whether only this user and root can write the file.
    pub fn is_private(metadata: &Metadata) -> bool {
        let user = geteuid().as_raw();
        let mode = metadata.mode();
        // Many systems give each user a group with the same id, which may write whatever the user
        // creates.
        let is_own_group = user != 0 && metadata.gid() == user;
        [user, 0].contains(&metadata.uid())
            && mode & 0o002 == 0
            && (mode & 0o020 == 0 || is_own_group)
    }

    /// Returns the permissions for a new file. Those of a shared cache are left to the umask.
    fn mode(mode: u32, is_shared: bool) -> u32 {
        if is_shared { mode } else { mode & 0o700 }
    }

    pub fn make_folders(path: &Path, is_shared: bool) -> io::Result<()> {
        DirBuilder::new().mode(mode(0o777, is_shared)).recursive(true).create(path)
    }

    pub fn set_permissions(file: &mut tempfile::Builder<'_, '_>, is_shared: bool) {
        file.permissions(Permissions::from_mode(mode(0o666, is_shared)));
    }

    /// Returns the options for reading an entry. A pipe in the file's place must not block.
    pub fn for_reading() -> OpenOptions {
        OpenOptions::new().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).clone()
    }

    /// Returns the options for writing. A link in the file's place must not redirect the write.
    pub fn for_writing(is_shared: bool) -> OpenOptions {
        let flags = (OFlags::NONBLOCK | OFlags::NOFOLLOW).bits() as i32;
        OpenOptions::new()
            .write(true)
            .create(true)
            .mode(mode(0o666, is_shared))
            .custom_flags(flags)
            .clone()
    }

    /// Sets a file's times to now, by the file system's clock, as a write would.
    pub fn touch(path: &Path) -> io::Result<()> {
        let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
        let times = Timestamps { last_access: now, last_modification: now };
        Ok(rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
    }
}

/// Access rights are inherited from the parent folder, which for the default folder is the user's
/// own.
#[cfg(not(unix))]
mod platform {
    use std::fs::{self, Metadata, OpenOptions};
    use std::io;
    use std::path::Path;

    pub fn is_private(_: &Metadata) -> bool {
        true
    }

    pub fn make_folders(path: &Path, _: bool) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    pub fn set_permissions(_: &mut tempfile::Builder<'_, '_>, _: bool) {}

    pub fn for_reading() -> OpenOptions {
        OpenOptions::new().read(true).clone()
    }

    pub fn for_writing(_: bool) -> OpenOptions {
        OpenOptions::new().write(true).create(true).clone()
    }

    pub fn touch(path: &Path) -> io::Result<()> {
        OpenOptions::new().write(true).open(path)?.set_modified(std::time::SystemTime::now())
    }
}
