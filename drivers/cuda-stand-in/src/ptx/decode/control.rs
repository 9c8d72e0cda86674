//! Branches, calls and synchronisation.

use super::Decoder;
use super::memory::SCOPES;
use crate::error::Result;
use crate::ptx::body::Symbol;
use crate::ptx::module::same_sizes;
use crate::ptx::tokens::ParsedOperand;
use crate::ptx::types::FundamentalType;
use crate::ptx::{CallSlot, DecodedOp, check, invalid};

impl Decoder<'_, '_, '_> {
    pub(super) fn branch(&mut self) -> Result<()> {
        self.flag("uni");
        let (index, labels) = if self.name == "bra" {
            let [ParsedOperand::Name(label, 0)] = self.operands()? else {
                return invalid("expected a label");
            };
            (self.body.constant(0), vec![self.body.label(label)])
        } else {
            self.required(&["idx"])?;
            let [index, ParsedOperand::Name(list, 0)] = self.operands()? else {
                return invalid("expected branch targets");
            };
            let Some(labels) = self.body.branch_targets.get(list).cloned() else {
                return invalid(format!("`{list}` is no list of branch targets"));
            };
            (self.source(&index, FundamentalType::U32)?, labels)
        };
        self.emit(DecodedOp::Branch { index, labels })
    }

    fn passed(&mut self, list: Option<ParsedOperand<'_>>) -> Result<Vec<CallSlot>> {
        let Some(ParsedOperand::List(operands)) = list else { return Ok(Vec::new()) };
        let passed = |operand: &ParsedOperand<'_>| match *operand {
            ParsedOperand::Name(name, 0) => match self.body.symbol(name)? {
                Symbol::Parameter(passed) => Ok(passed),
                Symbol::Register(register, ty) => {
                    Ok(CallSlot { register, bytes: ty.bytes(), in_memory: false })
                }
                _ => invalid(format!("`{name}` cannot be passed")),
            },
            _ => invalid("only registers and parameter variables can be passed"),
        };
        operands.iter().map(passed).collect()
    }

    pub(super) fn call(&mut self) -> Result<()> {
        self.flag("uni");
        let mut operands = std::mem::take(&mut self.operands).into_iter().peekable();
        let is_list = |operand: &ParsedOperand<'_>| matches!(operand, ParsedOperand::List(_));
        let results = self.passed(operands.next_if(is_list))?;
        let Some(ParsedOperand::Name(name, 0)) = operands.next() else {
            return invalid("expected a function");
        };
        let arguments = self.passed(operands.next_if(is_list))?;
        check!(operands.next().is_none(), "indirect calls are unknown");
        let Some(&callee) = self.body.globals.functions.get(name) else {
            return invalid(format!("`{name}` is not declared yet"));
        };
        let function = &self.body.globals.module.functions[callee];
        check!(!function.is_entry, "`{name}` is an entry");
        let matches =
            same_sizes(&arguments, &function.parameters) && same_sizes(&results, &function.results);
        check!(matches, "the call does not match the parameters of `{name}`");
        self.body.function.callees.push(callee);
        self.emit(DecodedOp::Call { callee, arguments, results })
    }

    pub(super) fn barrier(&mut self) -> Result<()> {
        self.flag("cta");
        self.required(&["sync"])?;
        let aligned = self.name == "bar" || self.flag("aligned");
        check!(
            matches!(self.operands()?, [ParsedOperand::Integer(0)]),
            "only barrier 0, of the whole block, is known"
        );
        self.emit(DecodedOp::Barrier { aligned })
    }

    /// One thread runs at a time, so a fence has nothing to do.
    pub(super) fn fence(&mut self) -> Result<()> {
        if self.name == "fence" {
            self.one_of(&["sc", "acq_rel"]);
            self.required(&SCOPES)?;
        } else {
            self.required(&["cta", "gl", "sys"])?;
        }
        self.operands().map(|[]| ())
    }

    pub(super) fn stop(&mut self) -> Result<()> {
        let [] = self.operands()?;
        self.emit(match self.name {
            "ret" => DecodedOp::Return,
            "exit" => DecodedOp::Exit,
            _ => DecodedOp::Trap,
        })
    }
}
