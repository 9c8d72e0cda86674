//! Tokens: twelve bytes each, with their text interned.

use super::source::SourceSpan;
use super::symbol::{SymbolId, SymbolTable};

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: TokenKind,
    pub flags: u8,
    /// The length in the source, capped at 255.
    pub len: u8,
    /// The spelling, unless the kind implies it.
    pub symbol: SymbolId,
    pub position: u32,
}

impl Token {
    pub const AFTER_SPACE: u8 = 1;
    pub const STARTS_LINE: u8 = 2;
    /// Marks a macro's name that appeared inside its own expansion, and so is never expanded.
    pub const NEVER_EXPANDS: u8 = 4;
    /// In CUDA C, marks the first half of a `>>`, which may close two lists of template arguments.
    pub const STARTS_SHIFT: u8 = 128;

    pub fn has(self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    pub fn span(self) -> SourceSpan {
        SourceSpan { start: self.position, len: self.len.into() }
    }

    pub fn spelling(self, symbols: &SymbolTable) -> &[u8] {
        self.kind.punctuation().map_or_else(|| symbols.text(self.symbol), str::as_bytes)
    }
}

macro_rules! kinds {
    ($($name:ident $text:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum TokenKind {
            Identifier,
            /// A keyword. These appear only after preprocessing, which treats them as identifiers.
            Keyword(Keyword),
            Number,
            Character,
            String,
            /// A character that starts no token, which is an error unless preprocessing drops it.
            Stray,
            /// A parameter in the body of a macro. The symbol holds the parameter's index.
            Parameter,
            /// The end of the input, or of a directive's line.
            End,
            $($name,)*
        }

        impl TokenKind {
            pub fn punctuation(self) -> Option<&'static str> {
                match self {
                    $(Self::$name => Some($text),)*
                    _ => None,
                }
            }
        }
    };
}

kinds! {
    OpenParen "(" CloseParen ")" OpenBracket "[" CloseBracket "]" OpenBrace "{" CloseBrace "}"
    Dot "." Arrow "->" Ellipsis "..." Comma "," Semicolon ";" Colon ":" Question "?" Hash "#"
    HashHash "##" ColonColon "::"
    Plus "+" Minus "-" Star "*" Slash "/" Percent "%" Amp "&" Pipe "|" Caret "^" Shl "<<" Shr ">>"
    PlusEq "+=" MinusEq "-=" StarEq "*=" SlashEq "/=" PercentEq "%=" AmpEq "&=" PipeEq "|="
    CaretEq "^=" ShlEq "<<=" ShrEq ">>=" Assign "=" PlusPlus "++" MinusMinus "--" Tilde "~" Bang "!"
    AmpAmp "&&" PipePipe "||" Less "<" Greater ">" LessEq "<=" GreaterEq ">=" EqEq "==" BangEq "!="
}

impl TokenKind {
    /// Returns the precedence of a binary operator, from 1 for `||` upwards.
    pub fn precedence(self) -> Option<u8> {
        Some(match self {
            Self::PipePipe => 1,
            Self::AmpAmp => 2,
            Self::Pipe => 3,
            Self::Caret => 4,
            Self::Amp => 5,
            Self::EqEq | Self::BangEq => 6,
            Self::Less | Self::Greater | Self::LessEq | Self::GreaterEq => 7,
            Self::Shl | Self::Shr => 8,
            Self::Plus | Self::Minus => 9,
            Self::Star | Self::Slash | Self::Percent => 10,
            _ => return None,
        })
    }
}

macro_rules! keywords {
    ($($name:ident: $($text:literal)+,)* [$($cuda_name:ident)*]) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Keyword {
            $($name,)*
            $($cuda_name,)*
        }

        impl Keyword {
            /// Returns the keyword of OpenCL C that has this spelling.
            pub fn spelled(text: &[u8]) -> Option<Self> {
                match text {
                    $($($text)|+ => Some(Self::$name),)*
                    _ => None,
                }
            }
        }
    };
}

keywords! {
    Access: b"read_only" b"__read_only" b"write_only" b"__write_only" b"read_write" b"__read_write",
    Alignas: b"_Alignas",
    Alignof: b"_Alignof" b"__alignof" b"__alignof__",
    Asm: b"__asm" b"__asm__",
    Attribute: b"__attribute__" b"__attribute",
    Auto: b"auto" b"register",
    AutoType: b"__auto_type",
    Bool: b"bool" b"_Bool",
    Break: b"break",
    Case: b"case",
    Char: b"char",
    Const: b"const" b"__const" b"__const__",
    Constant: b"constant" b"__constant",
    Continue: b"continue",
    Default: b"default",
    Do: b"do",
    Double: b"double",
    Else: b"else",
    Enum: b"enum",
    Extension: b"__extension__",
    Extern: b"extern",
    False: b"false",
    Float: b"float",
    For: b"for",
    Generic: b"generic" b"__generic",
    GenericSelection: b"_Generic",
    Global: b"global" b"__global",
    Goto: b"goto",
    Half: b"half" b"_Float16",
    If: b"if",
    Inline: b"inline" b"__inline" b"__inline__" b"__forceinline" b"_Noreturn",
    Int: b"int",
    Int128: b"__int128",
    Kernel: b"kernel" b"__kernel",
    Label: b"__label__",
    Local: b"local" b"__local",
    Long: b"long",
    Nullability: b"_Nonnull" b"_Nullable" b"_Null_unspecified",
    Pipe: b"pipe",
    Private: b"private" b"__private",
    Restrict: b"restrict" b"__restrict" b"__restrict__",
    Return: b"return",
    Short: b"short",
    Signed: b"signed" b"__signed" b"__signed__",
    Sizeof: b"sizeof",
    Static: b"static",
    StaticAssert: b"_Static_assert",
    Struct: b"struct",
    Switch: b"switch",
    True: b"true",
    Typedef: b"typedef",
    Typeof: b"typeof" b"__typeof" b"__typeof__",
    Union: b"union",
    Unsigned: b"unsigned",
    VecStep: b"vec_step",
    Void: b"void",
    Volatile: b"volatile" b"__volatile" b"__volatile__",
    While: b"while",
    // Only CUDA C has these, and `cuda/tokens.rs` spells them.
    [
        AccessLabel Catch Class ConstCast Constexpr Declspec Decltype Delete Device DynamicCast
        Explicit ForceInline Friend GnuNull Host Ignored LaunchBounds Mutable Namespace New
        Noexcept NoInline Nullptr Operator ReinterpretCast Shared StaticCast Template This Throw
        Try Typeid Typename Using Virtual
    ]
}
