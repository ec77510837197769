//! Basic blocks and their instructions.

use std::collections::HashMap;
use std::ffi::c_uint;
use std::ptr;

use super::api::Ref;
use super::function::{Function, ITSELF, attribute_kind, string_attribute};
use super::{Value, llvm};

/// A block's handle is also that of the value which a branch names.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Block<'a>(pub(super) Value<'a>);

#[derive(Clone, Copy)]
pub(crate) struct Instruction<'a>(Value<'a>);

/// The indices of those `blocks` whose terminator passes `test`.
pub(crate) fn ending_in<'a>(
    blocks: &[Block<'a>],
    test: fn(&Instruction<'a>) -> bool,
) -> Vec<usize> {
    Vec::from_iter((0..blocks.len()).filter(|&at| test(&blocks[at].terminator())))
}

impl<'a> Block<'a> {
    pub(crate) fn value(self) -> Value<'a> {
        self.0
    }

    pub(crate) fn instructions(self) -> impl Iterator<Item = Instruction<'a>> {
        let Value { module, raw } = self.0;
        let first = llvm!(module, GetFirstInstruction(raw));
        let all = module.list(first, module.api.GetNextInstruction);
        all.map(Instruction)
    }

    pub(crate) fn terminator(self) -> Instruction<'a> {
        let Value { module, raw } = self.0;
        Instruction(self.0.sibling(llvm!(module, GetBasicBlockTerminator(raw))))
    }

    /// A new, empty block right after this one.
    pub(crate) fn new_sibling(self) -> Self {
        let Value { module, raw } = self.0;
        let (function, name) = (llvm!(module, GetBasicBlockParent(raw)), c"".as_ptr());
        let new = llvm!(
            module,
            AppendBasicBlockInContext(module.context, function, name)
        );
        llvm!(module, MoveBasicBlockAfter(new, raw));
        Self(self.0.sibling(new))
    }

    /// Inserts a wave barrier, which emits nothing, and marks it as touching none of the
    /// program's memory, so that loads and stores may still be moved past it.
    pub(crate) fn start_with_wave_barrier(self) -> Instruction<'a> {
        const NAME: &str = "llvm.amdgcn.wave.barrier";
        /// `memory(inaccessiblemem: readwrite)`.
        const EFFECTS: u64 = 0b11 << 2;

        let (module, none) = (self.0.module, ptr::null());
        let id = llvm!(module, LookupIntrinsicID(NAME.as_ptr(), NAME.len()));
        let barrier = llvm!(module, GetIntrinsicDeclaration(module.module, id, none, 0));
        let signature = llvm!(module, GlobalGetValueType(barrier));
        let builder = self.builder(self.instructions().find(|each| !each.is_phi()));
        let call = llvm!(
            module,
            BuildCall2(builder, signature, barrier, none, 0, c"".as_ptr())
        );
        let kind = attribute_kind(module, "memory");
        let effects = llvm!(module, CreateEnumAttribute(module.context, kind, EFFECTS));
        llvm!(module, AddCallSiteAttribute(call, ITSELF, effects));
        Instruction(self.0.sibling(call))
    }

    /// Puts a new block on the edge to its successor number `side`, and returns that.
    pub(crate) fn split_edge(self, side: usize) -> Self {
        let (module, branch) = (self.0.module, self.terminator());
        let to = Self(
            self.0
                .sibling(llvm!(module, GetSuccessor(branch.0.raw, side as c_uint))),
        );
        let between = self.new_sibling();
        between.end_with_jump(to);
        branch.set_successor(side, between);
        // The C API cannot change where a phi's value comes from, so each is made anew.
        for old in Vec::from_iter(to.instructions().take_while(Instruction::is_phi)) {
            let moved = |(value, from)| (value, if from == self.0 { between.0 } else { from });
            let new = to.build_phi(Some(old), old, old.incoming().map(moved));
            llvm!(module, ReplaceAllUsesWith(old.0.raw, new.0.raw));
            old.delete();
        }
        between
    }

    /// Replaces its terminator, if it has one, with a jump to a block that has no phi.
    pub(crate) fn end_with_jump(self, to: Self) {
        if !self.terminator().0.raw.is_null() {
            self.terminator().delete();
        }
        let builder = self.builder(None);
        llvm!(self.0.module, BuildBr(builder, to.0.raw));
    }

    /// Makes the jump at its end a branch that could also go to `to`. The branch must never be
    /// reached, since its condition is arbitrary, and so is what it gives the phis there.
    /// Returns a new block on the old edge, which ends with a jump again.
    ///
    /// Successive branches need different `tag`s, or LLVM deduces one condition from the other.
    pub(crate) fn add_untaken_edge(self, to: Self, tag: usize) -> Self {
        /// `LLVMIntEQ`.
        const EQUAL: c_uint = 32;

        let (module, next) = (self.0.module, self.split_edge(0));
        self.terminator().delete();
        let (builder, name) = (self.builder(None), c"".as_ptr());
        let word = llvm!(module, Int32TypeInContext(module.context));
        let poison = llvm!(module, GetPoison(word));
        let any = llvm!(module, BuildFreeze(builder, poison, name));
        let tag = llvm!(module, ConstInt(word, tag as u64, 0));
        let condition = llvm!(module, BuildICmp(builder, EQUAL, any, tag, name));
        llvm!(
            module,
            BuildCondBr(builder, condition, to.0.raw, next.0.raw)
        );
        for phi in to.instructions().take_while(Instruction::is_phi) {
            let kind = llvm!(module, TypeOf(phi.0.raw));
            let poison = llvm!(module, GetPoison(kind));
            llvm!(module, AddIncoming(phi.0.raw, &poison, &self.0.raw, 1));
        }
        next
    }

    /// Appends a copy of `old` whose operands are `renamed`. A phi keeps only what comes from the
    /// blocks that are listed there.
    pub(crate) fn append_copy(
        self,
        old: Instruction<'a>,
        renamed: &HashMap<Value<'a>, Value<'a>>,
    ) -> Instruction<'a> {
        let rename = |value| *renamed.get(&value).unwrap_or(&value);
        if old.is_phi() {
            let kept = |(value, from)| Some((rename(value), *renamed.get(&from)?));
            return self.build_phi(None, old, old.incoming().filter_map(kept));
        }
        let (module, builder) = (self.0.module, self.builder(None));
        let new = llvm!(module, InstructionClone(old.0.raw));
        llvm!(module, InsertIntoBuilder(builder, new));
        let new = Instruction(self.0.sibling(new));
        for (index, (operand, _)) in new.operands(self).into_iter().enumerate() {
            new.set_operand(index, rename(operand));
        }
        new
    }

    /// A phi that has the type of `like`.
    fn build_phi(
        self,
        before: Option<Instruction<'a>>,
        like: Instruction<'a>,
        incoming: impl Iterator<Item = (Value<'a>, Value<'a>)>,
    ) -> Instruction<'a> {
        let (module, builder) = (self.0.module, self.builder(before));
        let kind = llvm!(module, TypeOf(like.0.raw));
        let phi = llvm!(module, BuildPhi(builder, kind, c"".as_ptr()));
        for (value, from) in incoming {
            llvm!(module, AddIncoming(phi, &value.raw, &from.raw, 1));
        }
        Instruction(self.0.sibling(phi))
    }

    /// Stores `value`, which it defines, in a new variable of `entry`, and returns that.
    pub(super) fn store(self, value: Value<'a>, entry: Self) -> Value<'a> {
        let (module, builder) = (self.0.module, entry.builder(entry.instructions().next()));
        let kind = llvm!(module, TypeOf(value.raw));
        let variable = llvm!(module, BuildAlloca(builder, kind, c"".as_ptr()));
        let builder = self.builder(Some(self.terminator()));
        llvm!(module, BuildStore(builder, value.raw, variable));
        self.0.sibling(variable)
    }

    /// Starts it with a load of the `variable` in which `value` was stored.
    pub(super) fn load(self, value: Value<'a>, variable: Value<'a>) -> Value<'a> {
        let module = self.0.module;
        let builder = self.builder(self.instructions().find(|each| !each.is_phi()));
        let (kind, name) = (llvm!(module, TypeOf(value.raw)), c"".as_ptr());
        let load = llvm!(module, BuildLoad2(builder, kind, variable.raw, name));
        self.0.sibling(load)
    }

    /// The module's builder, set to insert `before` an instruction or else at the end.
    fn builder(self, before: Option<Instruction<'a>>) -> Ref {
        let Value { module, raw } = self.0;
        let before = before.map_or(ptr::null_mut(), |before| before.0.raw);
        llvm!(module, PositionBuilder(module.builder, raw, before));
        // Otherwise it would keep the source line of wherever it last was, in any function.
        llvm!(
            module,
            SetCurrentDebugLocation2(module.builder, ptr::null_mut())
        );
        module.builder
    }
}

impl<'a> Instruction<'a> {
    pub(crate) fn value(self) -> Value<'a> {
        self.0
    }

    pub(crate) fn is_call(&self) -> bool {
        !llvm!(self.0.module, IsACallInst(self.0.raw)).is_null()
    }

    pub(crate) fn is_return(&self) -> bool {
        !llvm!(self.0.module, IsAReturnInst(self.0.raw)).is_null()
    }

    pub(crate) fn is_unreachable(&self) -> bool {
        !llvm!(self.0.module, IsAUnreachableInst(self.0.raw)).is_null()
    }

    pub(crate) fn is_phi(&self) -> bool {
        !llvm!(self.0.module, IsAPHINode(self.0.raw)).is_null()
    }

    /// The function that a call names. One through a pointer, or of inline assembly, has none.
    pub(crate) fn callee(self) -> Option<Function<'a>> {
        let Value { module, raw } = self.0;
        let called = llvm!(module, GetCalledValue(raw));
        module
            .value(llvm!(module, IsAFunction(called)))
            .map(Function)
    }

    /// Gives a call an attribute that means nothing to LLVM.
    pub(crate) fn mark(self, mark: &str) {
        let Value { module, raw } = self.0;
        let mark = string_attribute(module, mark, "");
        llvm!(module, AddCallSiteAttribute(raw, ITSELF, mark));
    }

    pub(crate) fn is_marked(self, mark: &str) -> bool {
        let (Value { module, raw }, text, len) = (self.0, mark.as_ptr(), mark.len() as c_uint);
        self.is_call()
            && !llvm!(module, GetCallSiteStringAttribute(raw, ITSELF, text, len)).is_null()
    }

    /// Where a terminator can go.
    pub(super) fn successors(self) -> impl Iterator<Item = Block<'a>> {
        let Value { module, raw } = self.0;
        let all = 0..llvm!(module, GetNumSuccessors(raw));
        all.map(move |index| Block(self.0.sibling(llvm!(module, GetSuccessor(raw, index)))))
    }

    pub(crate) fn set_successor(self, side: usize, to: Block<'a>) {
        llvm!(
            self.0.module,
            SetSuccessor(self.0.raw, side as c_uint, to.0.raw)
        );
    }

    /// Its operands, each with the block that reads it: `own`, or for a phi the one it comes from.
    pub(crate) fn operands(self, own: Block<'a>) -> Vec<(Value<'a>, Block<'a>)> {
        if self.is_phi() {
            return Vec::from_iter(self.incoming().map(|(value, from)| (value, Block(from))));
        }
        let Value { module, raw } = self.0;
        let all = 0..llvm!(module, GetNumOperands(raw)) as c_uint;
        Vec::from_iter(
            all.map(|index| (self.0.sibling(llvm!(module, GetOperand(raw, index))), own)),
        )
    }

    pub(super) fn set_operand(self, index: usize, value: Value<'a>) {
        let Value { module, raw } = self.0;
        llvm!(module, SetOperand(raw, index as c_uint, value.raw));
    }

    /// A phi's values, each with the block that it comes from.
    pub(crate) fn incoming(self) -> impl Iterator<Item = (Value<'a>, Value<'a>)> {
        let Value { module, raw } = self.0;
        (0..llvm!(module, CountIncoming(raw))).map(move |index| {
            let value = llvm!(module, GetIncomingValue(raw, index));
            let from = llvm!(module, GetIncomingBlock(raw, index));
            (self.0.sibling(value), self.0.sibling(from))
        })
    }

    /// Deletes it. Whatever still uses it is about to be deleted too.
    pub(super) fn delete(self) {
        let Value { module, raw } = self.0;
        if !llvm!(module, GetFirstUse(raw)).is_null() {
            let kind = llvm!(module, TypeOf(raw));
            let poison = llvm!(module, GetPoison(kind));
            llvm!(module, ReplaceAllUsesWith(raw, poison));
        }
        llvm!(module, InstructionEraseFromParent(raw));
    }
}
