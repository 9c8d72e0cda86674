//! The functions on pipes. A pipe's value is a global pointer to the buffer that
//! [`petrary_target::pipe`] describes.
//!
//! A launch only reads a pipe or only writes it, and the scheduler orders the launches that share
//! one. So a reservation takes effect at once, a commit has nothing left to do, and no work-item
//! waits for another.
//!
//! A `reserve_id_t` is a `ulong`. Its high half is the number of packets. Its low half, the ticket,
//! is the index of the first packet plus one. An invalid id is 0.

use petrary_target::pipe::PipeAccess::{self, ReadOnly, WriteOnly};
use petrary_target::pipe::{HEADER_BYTES, PipeWord};
use smallvec::smallvec;

use super::Implementation::Whole;
use super::TypePattern::{AnyPointer, ScalarOf, Void};
use super::work_item::local_linear_id;
use super::{
    Builtin, BuiltinCall, BuiltinType, CScalar, Num, Nums, TypePattern, TypeSet, group, row,
    sub_group,
};
use crate::ir::{AtomicOp, FaultKind, MemoryOrder, MemoryScope, Op};

const NONE: TypeSet = TypeSet::NONE;
const READ: TypePattern = TypePattern::Pipe(Some(ReadOnly));
const WRITE: TypePattern = TypePattern::Pipe(Some(WriteOnly));
const EITHER: TypePattern = TypePattern::Pipe(None);
const ID: TypePattern = ScalarOf(CScalar::Ulong);
const INT: TypePattern = ScalarOf(CScalar::Int);
const UINT: TypePattern = ScalarOf(CScalar::Uint);

#[rustfmt::skip]
pub const BUILTINS: &[Builtin] = &[
    row("read_pipe", NONE, &[READ, AnyPointer], INT, Whole(copy_next)),
    row("write_pipe", NONE, &[WRITE, AnyPointer], INT, Whole(copy_next)),
    row("read_pipe", NONE, &[READ, ID, UINT, AnyPointer], INT, Whole(copy_reserved)),
    row("write_pipe", NONE, &[WRITE, ID, UINT, AnyPointer], INT, Whole(copy_reserved)),
    row("reserve_read_pipe", NONE, &[READ, UINT], ID, Whole(reserve_for_item)),
    row("reserve_write_pipe", NONE, &[WRITE, UINT], ID, Whole(reserve_for_item)),
    row("work_group_reserve_read_pipe", NONE, &[READ, UINT], ID, Whole(reserve_for_group)),
    row("work_group_reserve_write_pipe", NONE, &[WRITE, UINT], ID, Whole(reserve_for_group)),
    row("sub_group_reserve_read_pipe", NONE, &[READ, UINT], ID, Whole(reserve_for_sub_group)),
    row("sub_group_reserve_write_pipe", NONE, &[WRITE, UINT], ID, Whole(reserve_for_sub_group)),
    row("commit_read_pipe", NONE, &[READ, ID], Void, Whole(|_| Nums::new())),
    row("commit_write_pipe", NONE, &[WRITE, ID], Void, Whole(|_| Nums::new())),
    row("work_group_commit_read_pipe", NONE, &[READ, ID], Void, Whole(|_| Nums::new())),
    row("work_group_commit_write_pipe", NONE, &[WRITE, ID], Void, Whole(|_| Nums::new())),
    row("sub_group_commit_read_pipe", NONE, &[READ, ID], Void, Whole(|_| Nums::new())),
    row("sub_group_commit_write_pipe", NONE, &[WRITE, ID], Void, Whole(|_| Nums::new())),
    row("is_valid_reserve_id", NONE, &[ID], ScalarOf(CScalar::Bool),
        Whole(|c| smallvec![is_valid(c.arg(0))])),
    row("get_pipe_max_packets", NONE, &[EITHER], UINT,
        Whole(|c| smallvec![PipeValue::of(c).capacity()])),
    row("get_pipe_num_packets", NONE, &[EITHER], UINT, Whole(packet_count)),
];

/// What a call knows about its pipe when it is compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PipeOperand {
    pub access: PipeAccess,
    packet_bytes: u32,
    /// The alignment of every packet, which the call's pointer must have too.
    pub align: u32,
    /// Whether the kernel compares `packet_bytes` with the header, because the host could not.
    checks_size: bool,
}

impl PipeOperand {
    pub fn new(access: PipeAccess, packet_bytes: u32, type_align: u32) -> Self {
        let align = 1 << (packet_bytes | type_align | HEADER_BYTES).trailing_zeros();
        Self { access, packet_bytes, align, checks_size: false }
    }

    pub fn checking_size(self) -> Self {
        Self { checks_size: true, ..self }
    }
}

#[derive(Clone, Copy)]
struct PipeValue<'a> {
    header: Num<'a>,
    ty: PipeOperand,
}

impl<'a> PipeValue<'a> {
    /// Returns the first argument of a call.
    fn of(call: &BuiltinCall<'a>) -> Self {
        let BuiltinType::Pipe(ty) = call.overload.params[0] else {
            unreachable!("the row's first parameter is a pipe")
        };
        Self { header: call.arg(0), ty }
    }

    fn word(self, word: PipeWord) -> Num<'a> {
        self.header.advance(word as u32, 4)
    }

    fn capacity(self) -> Num<'a> {
        self.word(PipeWord::Capacity).load(CScalar::Uint)
    }

    /// Returns whether the pipe's packets have the size that the call expects, and faults if not.
    fn check_size(self) -> Num<'a> {
        let actual = self.word(PipeWord::PacketBytes).load(CScalar::Uint).cast(CScalar::Ulong);
        let expected = actual.like(self.ty.packet_bytes);
        let fault = Op::Fault { kind: FaultKind::PacketSize, site: 0 };
        actual.ne(expected).if_true(|| actual.writer.effect(fault, &[expected, actual]));
        actual.eq(expected)
    }

    /// Writes an atomic operation on a word of the header, and returns the word's earlier value.
    fn atomic(self, word: PipeWord, op: AtomicOp, operands: &[Num<'a>]) -> Num<'a> {
        let mut args: Nums<'a> = smallvec![self.word(word)];
        args.extend_from_slice(operands);
        let atomic = Op::Atomic { op, order: MemoryOrder::Relaxed, scope: MemoryScope::Device };
        self.header.writer.apply(atomic, &args, CScalar::Uint)
    }

    /// Returns how many packets can be reserved when the header's count is `count`.
    fn available(self, count: Num<'a>) -> Num<'a> {
        let left = match self.ty.access {
            ReadOnly => count,
            WriteOnly => self.capacity() - count,
        };
        left.reinterpret(CScalar::Int).max(0).bits()
    }

    /// Counts `wanted` packets in or out if that many are available, and returns whether they were.
    fn claim(self, wanted: Num<'a>) -> Num<'a> {
        let change = if self.ty.access == ReadOnly { -wanted } else { wanted };
        // An addition never has to be repeated, however many work-items compete. But one that
        // overshoots makes others fail until it is undone. That is harmless only for one packet,
        // because then nothing is left for the others either.
        let by_addition = || {
            let before = self.atomic(PipeWord::Count, AtomicOp::Add, &[change]);
            let fits = self.available(before).ge(wanted);
            (!fits).if_true(|| _ = self.atomic(PipeWord::Count, AtomicOp::Add, &[-change]));
            [fits]
        };
        let by_exchange = || {
            let count = self.atomic(PipeWord::Count, AtomicOp::Load, &[]);
            let [_, is_claimed] = wanted.writer.while_loop(
                [count, wanted.writer.constant(CScalar::Bool, 0)],
                |[count, is_claimed]| !is_claimed & self.available(count).ge(wanted),
                |[count, _]| {
                    let operands = [count, count + change];
                    let found = self.atomic(PipeWord::Count, AtomicOp::CompareExchange, &operands);
                    [found, found.eq(count)]
                },
            );
            [is_claimed]
        };
        wanted.eq(1).choose(by_addition, by_exchange)[0]
    }

    /// Reserves packets, and returns the ticket, or 0.
    fn reserve(self, wanted: Num<'a>) -> Num<'a> {
        let position = match self.ty.access {
            ReadOnly => PipeWord::ReadPosition,
            WriteOnly => PipeWord::WritePosition,
        };
        let take_ticket = || {
            let capacity = self.capacity();
            let first = self.atomic(position, AtomicOp::Add, &[wanted]) % capacity;
            // Whoever reaches the end of the ring winds the position back, so it never overflows.
            let reaches_end = (first + wanted).ge(capacity);
            reaches_end.if_true(|| _ = self.atomic(position, AtomicOp::Add, &[-capacity]));
            [first + 1]
        };
        self.claim(wanted).compute_if_true([wanted.like(0)], take_ticket)[0]
    }

    /// Copies a packet out of the pipe or into it if `is_allowed`, and returns 0, or else -1. Any
    /// `index` gives a packet within the ring.
    fn copy_if(self, is_allowed: Num<'a>, index: Num<'a>, outside: Num<'a>) -> Nums<'a> {
        let is_allowed =
            if self.ty.checks_size { is_allowed & self.check_size() } else { is_allowed };
        is_allowed.if_true(|| {
            let index = (index % self.capacity()).cast(CScalar::Ulong);
            let packet = self.header.advance(HEADER_BYTES, 1).advance(index, self.ty.packet_bytes);
            let to_and_from = match self.ty.access {
                ReadOnly => [outside, packet],
                WriteOnly => [packet, outside],
            };
            let copy = Op::Copy { size: self.ty.packet_bytes.into(), align: self.ty.align };
            index.writer.effect(copy, &to_and_from);
        });
        smallvec![index.like(-1).replace_if(is_allowed, 0)]
    }
}

/// Returns whether an id is valid. clang's `CLK_NULL_RESERVE_ID` has all bits set.
fn is_valid(id: Num<'_>) -> Num<'_> {
    id.reinterpret(CScalar::Long).gt(0)
}

fn copy_next<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let pipe = PipeValue::of(call);
    let ticket = pipe.reserve(call.writer.constant(CScalar::Uint, 1));
    pipe.copy_if(ticket.ne(0), ticket - 1, call.arg(1))
}

fn copy_reserved<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let [_pipe, id, index, outside] = call.leading_args();
    let reserved = (id >> 32).cast(CScalar::Uint);
    let first = id.cast(CScalar::Uint) - 1;
    PipeValue::of(call).copy_if(is_valid(id) & index.lt(reserved), first + index, outside)
}

/// Returns the id for a ticket, and for the number of packets that the call asks for.
fn reserve_id<'a>(call: &BuiltinCall<'a>, ticket: Num<'a>) -> Nums<'a> {
    let reserved = call.arg(1).replace_if(ticket.eq(0), 0);
    smallvec![reserved.cast(CScalar::Ulong) << 32 | ticket.cast(CScalar::Ulong)]
}

fn reserve_for_item<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    reserve_id(call, PipeValue::of(call).reserve(call.arg(1)))
}

/// Reserves in the work-item for which `is_leader` holds, and returns that work-item's ticket.
fn reserve_in_leader<'a>(call: &BuiltinCall<'a>, is_leader: Num<'a>) -> Num<'a> {
    let wanted = call.arg(1);
    is_leader.compute_if_true([wanted.like(0)], || [PipeValue::of(call).reserve(wanted)])[0]
}

fn reserve_for_group<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let is_leader = local_linear_id(call.writer).eq(0);
    reserve_id(call, group::share(reserve_in_leader(call, is_leader), is_leader))
}

fn reserve_for_sub_group<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let sub_group = sub_group::whole(call.arg(1));
    let leader = sub_group.first();
    let ticket = reserve_in_leader(call, sub_group.lane().eq(leader));
    reserve_id(call, sub_group.broadcast(ticket, leader))
}

fn packet_count<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let pipe = PipeValue::of(call);
    let count = pipe.atomic(PipeWord::Count, AtomicOp::Load, &[]);
    smallvec![count.reinterpret(CScalar::Int).max(0).bits().min(pipe.capacity())]
}
