//! Runs the `petrary` command as users do. Device discovery and the disk cache are tested here too,
//! since both need new processes.

#[cfg(target_os = "linux")]
mod amd;
mod cache;
mod checks;
#[cfg(target_os = "linux")]
mod cuda;
mod cuda_c;
mod devices;
mod files;
mod images;
mod inspect;
mod opencl;
mod outputs;
mod printf;
mod run;
mod timeline;
#[cfg(target_os = "linux")]
mod vulkan_mock;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use test_support::skip;

/// A folder to work in, with a cache of its own.
struct Folder(tempfile::TempDir);

#[derive(Debug)]
struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { status: output.status.code(), stdout, stderr }
    }
}

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (name, text) in files.iter() {
            folder.write(name, text);
        }
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    /// Turns a command line into a command. Words are split at spaces, and those before `petrary`
    /// set variables, as in a shell.
    fn command(&self, line: &str) -> Command {
        let (variables, arguments) = line.split_once("petrary").unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_petrary"));
        command.current_dir(&self.0).args(arguments.split_whitespace());
        command.envs([
            ("PETRARY_CACHE", "on"),
            ("PETRARY_CACHE_DIR", "cache"),
            ("PETRARY_DEVICE", "cpu"),
        ]);
        command.envs(
            ["CACHE_LAYERS", "CACHE_SIZE", "CACHE_TRUST", "RECORD", "TRACE"]
                .map(|name| (format!("PETRARY_{name}"), "")),
        );
        command.envs(variables.split_whitespace().filter_map(|word| word.split_once('=')));
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn run(&self, line: &str) -> Outcome {
        self.command(line).output().unwrap().into()
    }

    /// Returns each device's id and name.
    fn devices(&self) -> Vec<(String, String)> {
        let devices: Vec<serde_json::Value> =
            serde_json::from_str(&self.run("petrary devices --json").stdout).unwrap();
        devices
            .iter()
            .map(|device| ["id", "name"].map(|key| device[key].as_str().unwrap().into()).into())
            .collect()
    }

    /// Returns the id of the first device whose id or name contains these words, or reports a skip.
    fn device(&self, words: &str) -> Option<String> {
        let found = self
            .devices()
            .into_iter()
            .find(|(id, name)| id.contains(words) || name.contains(words));
        if found.is_none() {
            skip(&format!("there is no device for `{words}`"));
        }
        found.map(|(id, _)| id)
    }

    /// Asserts that the command exits with this status and prints these words.
    #[track_caller]
    fn expect(&self, line: &str, status: i32, words: &[&str]) {
        let outcome = self.run(line);
        let says = |word: &&str| outcome.stdout.contains(word) || outcome.stderr.contains(word);
        assert!(
            outcome.status == Some(status) && words.iter().all(says),
            "`{line}` should say {words:?}: {outcome:#?}"
        );
    }

    fn numbers<T: npyz::Deserialize>(&self, name: &str) -> (Vec<u64>, Vec<T>) {
        let file = npyz::NpyFile::new(fs::File::open(self.path(name)).unwrap()).unwrap();
        (file.shape().to_vec(), file.into_vec().unwrap())
    }
}
