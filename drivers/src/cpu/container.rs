//! The limit that Linux's control groups set on this process's memory, as containers and batch
//! systems do.
//!
//! `sysinfo` reads only the topmost group, and so misses the limits of Slurm's jobs and of
//! systemd's units.

use std::fs;
use std::path::Path;

/// Returns the lowest memory limit of the process's control group and of its ancestors. `root` is
/// the root of the file system.
pub fn memory_limit(root: &Path) -> Option<u64> {
    let memberships = fs::read_to_string(root.join("proc/self/cgroup")).ok()?;
    memberships.lines().filter_map(|line| limit_in(root, line)).min()
}

/// Returns the lowest limit for one line of `/proc/self/cgroup`. A line reads
/// `NUMBER:CONTROLLERS:GROUP`, and in version 2 of control groups it names no controller.
fn limit_in(root: &Path, membership: &str) -> Option<u64> {
    let (_, rest) = membership.split_once(':')?;
    let (controllers, group) = rest.split_once(':')?;
    let (mount, file) = match controllers {
        "" => ("sys/fs/cgroup", "memory.max"),
        "memory" => ("sys/fs/cgroup/memory", "memory.limit_in_bytes"),
        _ => return None,
    };
    let mount = root.join(mount);
    // The file of a group without a limit reads `max`. A container may see its own group as the
    // topmost, and the folders below that as missing.
    let limit_of =
        |group: &Path| fs::read_to_string(mount.join(group).join(file)).ok()?.trim().parse().ok();
    Path::new(group.trim_start_matches('/')).ancestors().filter_map(limit_of).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit_with(memberships: &str, files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        let files = files.iter().map(|&(name, text)| (Path::new("sys/fs/cgroup").join(name), text));
        for (name, text) in files.chain([("proc/self/cgroup".into(), memberships)]) {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        memory_limit(root.path())
    }

    #[test]
    fn the_least_limit_above_the_process_counts() {
        assert_eq!(limit_with("0::/\n", &[("memory.max", "1000\n")]), Some(1000));
        assert_eq!(limit_with("0::/\n", &[("memory.max", "max\n")]), None);
        let job = [
            ("job/memory.max", "500\n"),
            ("job/step/memory.max", "max\n"),
            ("other/memory.max", "1\n"),
        ];
        assert_eq!(limit_with("0::/job/step\n", &job), Some(500));
        let version_1 = [("memory/memory.limit_in_bytes", "700\n")];
        assert_eq!(
            limit_with("5:cpu,cpuacct:/a\n4:memory:/docker/a\n0::/\n", &version_1),
            Some(700)
        );
    }
}
