//! Random nests of constructs, with jumps to any enclosing label.

use petrary::Device;
use petrary_jit::ir::{
    Binary, Builder, Compare, Fence, FuncId, Inlining, Label, MemoryOrder, MemoryScope, Module, Op,
    Pos, RangeQuery, Space, Type, Value, VarId, Variable,
};
use test_support::device_test;

use super::{add_kernel, check};

const GROUP: u64 = 4;

/// One in this many work-items leaves a deep nest at each level.
const RARELY: u64 = 300;

/// The values that every construct takes and returns: the remaining loop iterations, which are
/// uniform in a group; a word that chooses the path; and two sums.
type State = [Value; 4];

fn state(values: &[Value]) -> State {
    values.try_into().unwrap()
}

struct Generator {
    b: Builder,
    random: u64,
    /// The open constructs, and whether each is a loop.
    open: Vec<(Label, bool)>,
    /// Local memory to exchange sums through, if whole groups take the same path.
    tile: Option<VarId>,
    callee: Option<FuncId>,
    /// The levels of a deep nest that remain to be written.
    levels_left: u32,
}

impl Generator {
    fn below(&mut self, limit: u64) -> u64 {
        self.random = self.random.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        (self.random >> 33) % limit
    }

    /// Mixes a random salt for this place into the state, and swaps the sums.
    fn step(&mut self, [rounds, path, first, second]: State) -> State {
        let salt = self.below(1 << 30);
        let product = self.b.binary_imm(Binary::Mul, path, 0x9e37_79b1);
        let path = self.b.binary_imm(Binary::Add, product, salt);
        let first = self.b.binary(Binary::Xor, first, path);
        [rounds, path, second, first]
    }

    fn choice(&mut self, state: State, count: u64) -> Value {
        let shift = 8 + self.below(16);
        let bits = self.b.binary_imm(Binary::UShr, state[1], shift);
        self.b.binary_imm(Binary::URem, bits, count)
    }

    fn begin_if(&mut self, state: State, one_in: u64) -> Label {
        let choice = self.choice(state, one_in);
        let condition = self.b.compare_imm(Compare::Eq, choice, 0);
        self.b.begin_if(condition)
    }

    fn jump(&mut self, state: State) {
        self.begin_if(state, 3);
        let index = self.below(self.open.len() as u64 + 1) as usize;
        match self.open.get(index).copied() {
            Some((label, true)) if self.below(2) == 0 => self.b.continue_to(label, &state),
            Some((label, _)) => self.b.break_to(label, &state),
            None => self.b.ret(&state),
        }
        self.b.end(&[]);
    }

    fn exchange(&mut self, mut state: State, tile: VarId) -> State {
        let fence = Fence {
            order: MemoryOrder::AcquireRelease,
            scope: MemoryScope::Group,
            local: true,
            global: false,
        };
        let b = &mut self.b;
        let tile = b.value(Op::Address(tile), &[], Type::Ptr(Space::Local));
        let own = b.value(Op::Range(RangeQuery::LocalId, 0), &[], Type::I64);
        let [own, neighbour] = [own, b.binary_imm(Binary::Xor, own, 1)].map(|id| {
            let bytes = b.binary_imm(Binary::Mul, id, 4);
            b.offset(tile, bytes)
        });
        b.store(own, state[2]);
        b.effect(Op::Barrier(fence), &[]);
        state[2] = b.load(neighbour, Type::I32);
        b.effect(Op::Barrier(fence), &[]);
        state
    }

    fn statements(&mut self, mut now: State, depth: u32) -> State {
        for _ in 0..1 + self.below(2) {
            now = self.step(now);
            now = match (self.below(8), self.tile, self.callee) {
                (0, Some(tile), _) => self.exchange(now, tile),
                (1, _, Some(callee)) => state(&self.b.call(callee, &now, &[Type::I32; 4])),
                (2.., ..) if depth > 0 => {
                    self.construct(now, |this, now| this.statements(now, depth - 1), depth - 1)
                }
                _ => {
                    self.jump(now);
                    now
                }
            };
        }
        now
    }

    fn side(&mut self, now: State, depth: u32) -> State {
        if self.levels_left > 10 { now } else { self.statements(now, depth) }
    }

    /// `inner` writes one region, and any others are random to the given depth.
    fn construct(
        &mut self,
        now: State,
        inner: impl FnOnce(&mut Self, State) -> State,
        depth: u32,
    ) -> State {
        // A deep nest has loops only at its bottom, which keeps it quick to compile.
        let may_loop = self.levels_left < 2;
        let results = match self.below(3 + u64::from(may_loop)) {
            0 => {
                let label = self.begin_if(now, if depth > 0 { 2 } else { RARELY });
                self.open.push((label, false));
                let first = self.side(now, depth);
                self.b.begin_else(&first);
                let second = inner(self, now);
                self.b.end(&second)
            }
            1 => {
                let stride = 1 + 40 * self.below(2);
                let choice = self.choice(now, if depth > 0 { 9 } else { 6 * RARELY });
                let selector = self.b.binary_imm(Binary::Mul, choice, stride);
                self.open.push((
                    self.b.begin_switch(selector, Some(&[0, 4 * stride, 7 * stride])),
                    false,
                ));
                let first = self.step(now);
                self.b.begin_case(&first, None);
                let default = inner(self, now);
                self.b.begin_case(&default, Some(&[stride, 2 * stride, 5 * stride]));
                let last = self.side(now, depth);
                self.b.end(&last)
            }
            2 => {
                self.open.push((self.b.begin_block(), false));
                let last = inner(self, now);
                self.b.end(&last)
            }
            _ => {
                let (label, params) = self.b.begin_loop(&now);
                self.open.push((label, true));
                let mut now = state(&params);
                let is_spent = self.b.compare_imm(Compare::Eq, now[0], 0);
                self.b.begin_if(is_spent);
                self.b.break_to(label, &now);
                self.b.end(&[]);
                now[0] = self.b.binary_imm(Binary::Sub, now[0], 1);
                let next = inner(self, now);
                self.b.end_loop(&next)
            }
        };
        self.open.pop();
        state(&results)
    }

    /// Writes constructs nested this many levels deep.
    fn nest(&mut self, now: State, levels: u32) -> State {
        self.levels_left = levels;
        let inner = |this: &mut Self, now| {
            let now =
                if levels == 0 { this.statements(now, 3) } else { this.nest(now, levels - 1) };
            if levels.is_multiple_of(8) {
                this.jump(now);
            }
            this.step(now)
        };
        self.construct(now, inner, 0)
    }
}

fn add_function(
    module: &mut Module,
    seed: u64,
    tile: Option<VarId>,
    body: impl FnOnce(&mut Generator, State) -> State,
) -> FuncId {
    let b = Builder::new("random", &[Type::I32; 4], &[Type::I32; 4]);
    let callee = (!module.functions.is_empty()).then_some(FuncId(0));
    let params = [0, 1, 2, 3].map(|index| b.param(index));
    let mut generator =
        Generator { b, random: seed, open: Vec::new(), tile, callee, levels_left: 0 };
    let results = body(&mut generator, params);
    generator.b.ret(&results);
    let mut function = generator.b.finish();
    function.inlining = if callee.is_none() { Inlining::Never } else { Inlining::Auto };
    module.add_function(function)
}

fn check_program(
    device: &Device,
    seed: u64,
    with_barriers: bool,
    body: impl FnOnce(&mut Generator, State) -> State,
) {
    let mut module = Module::default();
    let name = "tile".into();
    let bytes = Vec::new();
    let pointers = Vec::new();
    let pos = Pos::default();
    let tile = Variable {
        name,
        space: Space::Local,
        size: Some(4 * GROUP),
        align: 4,
        bytes,
        pointers,
        pos,
    };
    let tile = with_barriers.then(|| module.add_variable(tile));
    add_function(&mut module, !seed, tile, |generator, now| generator.statements(now, 1));
    let program = add_function(&mut module, seed, tile, body);

    let mut b = Builder::new("k", &[Type::Ptr(Space::Global)], &[]);
    let item = b.value(Op::Range(RangeQuery::GlobalId, 0), &[], Type::I64);
    let path = if with_barriers {
        b.value(Op::Range(RangeQuery::GroupId, 0), &[], Type::I64)
    } else {
        item
    };
    let [path, sum] = [path, item].map(|id| b.resize(id, Type::I32, false));
    let args = [b.int(Type::I32, 70), path, sum, path];
    let bytes = b.binary_imm(Binary::Mul, item, 16);
    let row = b.offset(b.param(0), bytes);
    for (index, value) in (0..).zip(b.call(program, &args, &[Type::I32; 4])) {
        let place = b.offset_imm(row, 4 * index);
        b.store(place, value);
    }
    add_kernel(&mut module, b.finish());
    check(device, &module, [16, GROUP as u32], &[vec![0; 32 * GROUP as usize]], |at| {
        format!("word {at} with seed {seed}")
    });
}

#[device_test]
fn work_items_take_their_own_paths(device: &Device) {
    for seed in 0..4 {
        check_program(device, seed, false, |generator, now| generator.statements(now, 4));
    }
}

#[device_test]
fn groups_meet_at_barriers_on_any_path(device: &Device) {
    for seed in 0..4 {
        check_program(device, seed, true, |generator, now| generator.statements(now, 3));
    }
}

/// WGSL allows 127 levels of braces, and has no `goto`.
#[device_test(except(wgpu))]
fn nests_deeper_than_c_allows(device: &Device) {
    check_program(device, 1, false, |generator, now| generator.nest(now, 140));
}
