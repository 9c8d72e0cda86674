//! Parses `enqueue_kernel`, `enqueue_marker` and the `get_kernel_*` queries, whose arguments the
//! tables of built-in functions cannot describe.

use super::CParser;
use crate::builtins::CScalar;
use crate::front::c::ast::{ExprId, ExprKind, FunctionId};
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::token::Token;
use crate::front::c::types::{CType, QualifiedType};
use crate::ir::Space;

const HANDLE: CType = CType::scalar(CScalar::Ulong);
const UINT: CType = CType::scalar(CScalar::Uint);
pub const RANGE: CType = CType::Numbers(CScalar::Ulong, 16);

pub fn is_enqueue_function(name: &str) -> bool {
    let queries = [
        "work_group_size",
        "preferred_work_group_size_multiple",
        "sub_group_count_for_ndrange",
        "max_sub_group_size_for_ndrange",
    ];
    matches!(name, "enqueue_kernel" | "enqueue_marker")
        || name.strip_prefix("get_kernel_").is_some_and(|query| queries.contains(&query))
}

impl CParser<'_> {
    pub(super) fn call_enqueue_function(&mut self, token: Token) -> Result<ExprId> {
        if !self.cx.options.is_version_2() {
            return self.fail_at(token, "{} needs -cl-std=CL2.0");
        }
        let args = self.arguments()?;
        let name = self.cx.name(token.symbol).into_owned();
        let span = self.span_from(token.span());
        let is_block = |&arg: &ExprId| self.program.types.block(self.ty(arg)).is_some();
        match (name.trim_start_matches("get_kernel_"), &args[..]) {
            ("enqueue_marker", &[queue, count, list, event]) => {
                self.enqueue(queue, [count, list, event], None, span)
            }
            ("enqueue_kernel", &[queue, flags, range, ref rest @ ..])
                if let Some(at @ (0 | 3)) = rest.iter().position(is_block) =>
            {
                let flags = self.coerce(flags, CType::INT)?;
                let none = self.constant(0, CType::INT, span);
                let events = rest[..at].try_into().unwrap_or([none; 3]);
                let call = self.enqueue(queue, events, Some((range, &rest[at..])), span)?;
                // Children start after their parent has ended, which satisfies every flag.
                Ok(self.add_expr(ExprKind::Comma([flags, call]), CType::INT, span))
            }
            ("work_group_size", &[block]) => {
                self.enqueued_block(block)?;
                Ok(self.add_expr(ExprKind::ChildGroupItems, UINT, span))
            }
            ("preferred_work_group_size_multiple", &[block]) => {
                self.enqueued_block(block)?;
                Ok(self.constant(32, UINT, span))
            }
            ("max_sub_group_size_for_ndrange", &[range, block]) => {
                self.expect_ndrange(range)?;
                self.enqueued_block(block)?;
                Ok(self.add_expr(ExprKind::ChildSubGroupSize, UINT, span))
            }
            ("sub_group_count_for_ndrange", &[range, block]) => {
                let range = self.expect_ndrange(range)?;
                self.enqueued_block(block)?;
                Ok(self.add_expr(ExprKind::ChildSubGroups(range), UINT, span))
            }
            ("enqueue_kernel", _) => self.fail_at(
                token,
                "{} takes a queue, flags, a range, perhaps a count, a list and a pointer for \
                 events, and then a block",
            ),
            _ => self.fail_at(token, &format!("{{}} cannot take ({})", self.list_types(&args))),
        }
    }

    /// Builds an enqueue. `child` has the range, and then the block followed by the sizes of its
    /// local memory; a marker has none.
    fn enqueue(
        &mut self,
        queue: ExprId,
        [count, list, event]: [ExprId; 3],
        child: Option<(ExprId, &[ExprId])>,
        span: SourceSpan,
    ) -> Result<ExprId> {
        let handle = QualifiedType::from(HANDLE).in_space(Space::Generic);
        let list_type = self.pointer_to(QualifiedType { is_const: true, ..handle });
        let event_type = self.pointer_to(handle);
        let typed = [(queue, HANDLE), (count, UINT), (list, list_type), (event, event_type)];
        let mut args =
            typed.into_iter().map(|(arg, ty)| self.coerce(arg, ty)).collect::<Result<Vec<_>>>()?;
        if let Some((range, &[block, ref sizes @ ..])) = child {
            let function = self.enqueued_block(block)?;
            let wanted = self.program.types[self.program[function].signature].params.len();
            if wanted != sizes.len() {
                let given = sizes.len();
                return self.fail(
                    span,
                    format!("the block has {wanted} local pointer(s), and gets {given} size(s)"),
                );
            }
            self.check_captures(self.ty(block), span)?;
            args.extend([self.expect_ndrange(range)?, block]);
            for &size in sizes {
                if !self.ty(size).is_integer() {
                    return self.fail_with_type(
                        self.span(size),
                        "a size of local memory cannot be {}",
                        self.ty(size),
                    );
                }
                args.push(self.convert(size, HANDLE));
            }
        }
        Ok(self.add_expr(ExprKind::Enqueue(args.into()), CType::INT, span))
    }

    fn expect_ndrange(&mut self, range: ExprId) -> Result<ExprId> {
        if self.ty(range) == RANGE {
            return Ok(range);
        }
        self.fail_with_type(
            self.span(range),
            "expected an `ndrange_t`, such as `ndrange_1D(n)`, found {}",
            self.ty(range),
        )
    }

    fn enqueued_block(&mut self, block: ExprId) -> Result<FunctionId> {
        let types = &self.program.types;
        let span = self.span(block);
        let Some(function) = types.block(self.ty(block)) else {
            return self.fail_with_type(span, "expected a block, found {}", self.ty(block));
        };
        let signature = &types[self.program[function].signature];
        let is_local = |ty| types.pointee(ty).is_some_and(|to| to.space == Some(Space::Local));
        if signature.result != CType::Void
            || !signature.params.iter().all(|param| is_local(param.ty.ty))
        {
            return self.fail(
                span,
                "an enqueued block returns nothing, and takes only `local void *` parameters",
            );
        }
        Ok(function)
    }

    /// Rejects a block that uses local or private memory of its parent. Generic pointers are
    /// checked later, once their address space is known.
    fn check_captures(&mut self, block: CType, span: SourceSpan) -> Result<()> {
        let CType::Record(id) = block else { return Ok(()) };
        let types = &self.program.types;
        let bad_pointer =
            types[id].fields.iter().find_map(|field| match types.pointee(field.ty.ty)?.space {
                Some(space @ (Space::Local | Space::Private)) => Some(format!(
                    "captures `{}`, which points to {space} memory",
                    self.cx.name(field.name)
                )),
                _ => None,
            });
        let bad_variable = types[id]
            .local_variable
            .map(|name| format!("uses `{}`, which is in local memory", self.cx.name(name)));
        let Some(problem) = bad_pointer.or(bad_variable) else {
            let blocks: Vec<_> = types[id]
                .fields
                .iter()
                .map(|field| field.ty.ty)
                .filter(|&ty| types.block(ty).is_some())
                .collect();
            for inner in blocks {
                self.check_captures(inner, span)?;
            }
            return Ok(());
        };
        let help = "a child cannot reach its parent's memory; capture the values, or \
                    keep them in a buffer";
        Err(self.cx.error_with_help(span, format!("the enqueued block {problem}"), help))
    }
}
