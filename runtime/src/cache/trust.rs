//! Entries hold machine code, so nobody else may put any there. This is all that the cache knows of
//! platforms.

pub use platform::*;

#[cfg(unix)]
mod platform {
    use std::fs::{DirBuilder, Metadata, OpenOptions, Permissions};
    use std::io;
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
    use std::path::Path;

    use rustix::fs::{AtFlags, CWD, OFlags, Timespec, Timestamps, UTIME_NOW};
    use rustix::process::geteuid;

    /// Whether only this user and root can write it.
    pub fn is_private(metadata: &Metadata) -> bool {
        let user = geteuid().as_raw();
        let mode = metadata.mode();
        // Many systems give each user a group of the same number, and let that write whatever the
        // user makes.
        let is_own_group = user != 0 && metadata.gid() == user;
        [user, 0].contains(&metadata.uid())
            && mode & 0o002 == 0
            && (mode & 0o020 == 0 || is_own_group)
    }

    /// What is shared follows the umask.
    fn mode(mode: u32, is_shared: bool) -> u32 {
        if is_shared { mode } else { mode & 0o700 }
    }

    pub fn make_folders(path: &Path, is_shared: bool) -> io::Result<()> {
        DirBuilder::new().mode(mode(0o777, is_shared)).recursive(true).create(path)
    }

    pub fn set_permissions(file: &mut tempfile::Builder<'_, '_>, is_shared: bool) {
        file.permissions(Permissions::from_mode(mode(0o666, is_shared)));
    }

    /// A pipe in a file's place must not block.
    pub fn for_reading() -> OpenOptions {
        OpenOptions::new().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).clone()
    }

    /// A link in a file's place must not lead the write elsewhere.
    pub fn for_writing(is_shared: bool) -> OpenOptions {
        let flags = (OFlags::NONBLOCK | OFlags::NOFOLLOW).bits() as i32;
        OpenOptions::new()
            .write(true)
            .create(true)
            .mode(mode(0o666, is_shared))
            .custom_flags(flags)
            .clone()
    }

    /// By the file system's clock, as for a write.
    pub fn touch(path: &Path) -> io::Result<()> {
        let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
        let times = Timestamps { last_access: now, last_modification: now };
        Ok(rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
    }
}

/// Access is inherited from the folder above, which for the default folder is the user's own.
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
