//! The README and the pages under `docs/`, taken apart.

use std::path::{Path, PathBuf};
use std::{fs, io};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd, TextMergeWithOffset};

#[derive(Default)]
pub struct Page {
    /// Its path in the checkout.
    pub name: String,
    pub examples: Vec<Example>,
    pub links: Vec<String>,
    pub headings: Vec<String>,
    /// The text of each span in backticks.
    pub code_spans: Vec<String>,
}

/// A fenced block that names its language.
pub struct Example {
    pub line: usize,
    pub language: String,
    /// The words after the language.
    pub flags: Vec<String>,
    pub code: String,
}

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn all() -> io::Result<Vec<Page>> {
    let mut names = vec!["README.md".to_owned()];
    for entry in fs::read_dir(root().join("docs"))? {
        names.push(format!("docs/{}", entry?.file_name().display()));
    }
    names.retain(|name| name.ends_with(".md"));
    names.sort();
    names
        .iter()
        .map(|name| Ok(Page::parse(name, &fs::read_to_string(root().join(name))?)))
        .collect()
}

impl Page {
    pub fn parse(name: &str, text: &str) -> Self {
        let mut page = Self { name: name.into(), ..Self::default() };
        let mut words = String::new();
        let mut events = TextMergeWithOffset::new(
            Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter(),
        );
        while let Some((event, place)) = events.next() {
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                    let mut info =
                        info.split([' ', ',']).filter(|word| !word.is_empty()).map(String::from);
                    if let (Some(language), Some((Event::Text(code), _))) =
                        (info.next(), events.next())
                    {
                        let line = text[..place.start].matches('\n').count() + 1;
                        page.examples.push(Example {
                            line,
                            language,
                            flags: info.collect(),
                            code: code.into_string(),
                        });
                    }
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. }) => words.clear(),
                Event::Text(text) => words += &text,
                Event::Code(text) => {
                    words += &text;
                    page.code_spans.push(text.into_string());
                }
                Event::End(TagEnd::Heading(_)) => page.headings.push(words.clone()),
                _ => {}
            }
        }
        page
    }

    /// Makes a folder of the examples that name a file.
    pub fn save_files(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        for (name, example) in
            self.examples.iter().filter_map(|example| Some((example.file_name()?, example)))
        {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(path, &example.code)?;
        }
        Ok(())
    }
}

impl Example {
    /// From a first line such as `// scale.cl` or `# kernels.toml`.
    pub fn file_name(&self) -> Option<&str> {
        let (mark, name) = self.code.lines().next()?.split_once(' ')?;
        let is_name =
            Path::new(name).extension().is_some_and(|end| !end.is_empty()) && !name.contains(' ');
        (["//", "#"].contains(&mark) && is_name && !name.starts_with(['/', '.', '~']))
            .then_some(name)
    }
}
