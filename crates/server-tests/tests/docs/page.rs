//! A page's fenced blocks, and what their fences ask for.

use anyhow::{Context, Result, bail};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

#[derive(Default)]
pub(crate) struct Page {
    pub(crate) scripts: Vec<Block>,
    pub(crate) settings: Vec<Block>,
    pub(crate) excerpts: Vec<Block>,
}

#[derive(Default)]
pub(crate) struct Block {
    pub(crate) line: usize,
    pub(crate) text: String,
    pub(crate) servers: Vec<String>,
    pub(crate) since: u32,
    pub(crate) file: Option<String>,
    pub(crate) eventually: bool,
    pub(crate) output: Option<Box<Block>>,
    pub(crate) is_shell: bool,
    untested: bool,
}

impl Page {
    pub(crate) fn parse(markdown: &str) -> Result<Self> {
        let mut page = Self::default();
        let mut events = Parser::new(markdown).into_offset_iter();
        while let Some((event, range)) = events.next() {
            let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(fence))) = event else {
                continue;
            };
            let line = markdown[..range.start].matches('\n').count() + 1;
            let mut block = Block { line, ..Block::default() };
            while let Some((Event::Text(text), _)) = events.next() {
                block.text += &text;
            }
            page.add(&fence, block).with_context(|| format!("line {line}"))?;
        }
        page.scripts.retain(|script| !script.untested);
        Ok(page)
    }

    fn add(&mut self, fence: &str, mut block: Block) -> Result<()> {
        let mut words = fence.split_whitespace();
        let language = words.next().unwrap_or_default();
        for option in words {
            match option.split_once('=').unwrap_or((option, "")) {
                ("untested", "") => block.untested = true,
                ("eventually", "") => block.eventually = true,
                ("since", major) => block.since = major.parse()?,
                ("server", names) => block.servers = names.split(',').map(Into::into).collect(),
                ("file", path) => block.file = Some(path.to_owned()),
                _ => bail!("unknown option {option:?}"),
            }
        }
        match language {
            _ if block.file.is_some() => self.excerpts.push(block),
            "sql" => {
                if block.servers.is_empty() {
                    block.servers.push("main".to_owned());
                }
                self.scripts.push(block);
            }
            "sh" if !block.servers.is_empty() => {
                self.scripts.push(Block { is_shell: true, ..block })
            }
            "output" => {
                let script = self.scripts.last_mut().filter(|script| script.output.is_none());
                script.context("this output follows no sql block")?.output = Some(block.into());
            }
            "ini" => self.settings.push(block),
            _ => {}
        }
        Ok(())
    }
}
