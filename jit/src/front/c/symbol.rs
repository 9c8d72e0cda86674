//! Interned spellings of identifiers and literals.

use std::hash::Hasher;
use std::ops::Range;

use hashbrown::HashTable;
use rustc_hash::FxHasher;

use super::token::Keyword;

/// An interned spelling. Symbols count up from zero, so that vectors can be indexed by them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SymbolId(pub u32);

impl SymbolId {
    /// The empty name, which anonymous things have.
    pub const NONE: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

struct SymbolEntry {
    text: Range<u32>,
    hash: u32,
    keyword: Option<Keyword>,
}

pub struct SymbolTable {
    text: Vec<u8>,
    entries: Vec<SymbolEntry>,
    table: HashTable<SymbolId>,
}

impl SymbolTable {
    pub fn new() -> Self {
        let text = Vec::with_capacity(1024);
        let entries = Vec::with_capacity(112);
        let mut symbols = Self { text, entries, table: HashTable::with_capacity(112) };
        symbols.intern(b"");
        symbols
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn intern(&mut self, text: &[u8]) -> SymbolId {
        let mut hasher = FxHasher::default();
        hasher.write(text);
        let hash = hasher.finish() as u32;
        // The hash table uses both the high and the low bits of a hash.
        let widen = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        if let Some(&symbol) = self.table.find(widen(hash), |&symbol| self.text(symbol) == text) {
            return symbol;
        }
        let symbol = SymbolId(self.entries.len() as u32);
        let start = self.text.len() as u32;
        self.text.extend_from_slice(text);
        self.entries.push(SymbolEntry {
            text: start..self.text.len() as u32,
            hash,
            keyword: Keyword::spelled(text),
        });
        self.table
            .insert_unique(widen(hash), symbol, |symbol| widen(self.entries[symbol.index()].hash));
        symbol
    }

    pub fn text(&self, symbol: SymbolId) -> &[u8] {
        let range = &self.entries[symbol.index()].text;
        &self.text[range.start as usize..range.end as usize]
    }

    pub fn keyword(&self, symbol: SymbolId) -> Option<Keyword> {
        self.entries[symbol.index()].keyword
    }
}
