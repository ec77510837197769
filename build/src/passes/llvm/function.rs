//! Functions and their attributes.

use std::collections::HashMap;
use std::ffi::c_uint;
use std::slice;

use super::api::Ref;
use super::{Block, Module, Value, llvm};
use crate::passes::graph::Graph;

/// The index of the attributes of a function or a call itself, as opposed to its parameters.
pub(super) const ITSELF: c_uint = c_uint::MAX;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Function<'a>(pub(super) Value<'a>);

pub(super) fn attribute_kind(module: &Module, name: &str) -> c_uint {
    llvm!(
        module,
        GetEnumAttributeKindForName(name.as_ptr(), name.len())
    )
}

pub(super) fn string_attribute(module: &Module, key: &str, value: &str) -> Ref {
    let [(key, key_len), (value, value_len)] =
        [key, value].map(|text| (text.as_ptr(), text.len() as c_uint));
    llvm!(
        module,
        CreateStringAttribute(module.context, key, key_len, value, value_len)
    )
}

impl<'a> Function<'a> {
    pub(crate) fn name(self) -> &'a [u8] {
        let mut len = 0;
        let start = llvm!(self.0.module, GetValueName2(self.0.raw, &mut len));
        // SAFETY: the name is that long, is never null, and is not changed.
        unsafe { slice::from_raw_parts(start, len) }
    }

    pub(crate) fn is_intrinsic(self) -> bool {
        llvm!(self.0.module, GetIntrinsicID(self.0.raw)) != 0
    }

    /// Whether it has one of LLVM's own attributes.
    pub(crate) fn has(self, attribute: &str) -> bool {
        let Value { module, raw } = self.0;
        let kind = attribute_kind(module, attribute);
        !llvm!(module, GetEnumAttributeAtIndex(raw, ITSELF, kind)).is_null()
    }

    pub(crate) fn add(self, attribute: &str) {
        let Value { module, raw } = self.0;
        let kind = attribute_kind(module, attribute);
        let attribute = llvm!(module, CreateEnumAttribute(module.context, kind, 0));
        llvm!(module, AddAttributeAtIndex(raw, ITSELF, attribute));
    }

    pub(crate) fn remove(self, attribute: &str) {
        let Value { module, raw } = self.0;
        let kind = attribute_kind(module, attribute);
        llvm!(module, RemoveEnumAttributeAtIndex(raw, ITSELF, kind));
    }

    /// Adds an attribute that means nothing to LLVM.
    pub(crate) fn mark(self, mark: &str) {
        self.set(mark, "");
    }

    /// Adds an attribute that has a value.
    pub(crate) fn set(self, key: &str, value: &str) {
        let Value { module, raw } = self.0;
        let attribute = string_attribute(module, key, value);
        llvm!(module, AddAttributeAtIndex(raw, ITSELF, attribute));
    }

    pub(crate) fn is_marked(self, mark: &str) -> bool {
        let (Value { module, raw }, text, len) = (self.0, mark.as_ptr(), mark.len() as c_uint);
        !llvm!(module, GetStringAttributeAtIndex(raw, ITSELF, text, len)).is_null()
    }

    pub(crate) fn callers(self) -> impl Iterator<Item = Self> {
        self.uses().flatten()
    }

    pub(crate) fn is_address_taken(self) -> bool {
        self.uses().any(|caller| caller.is_none())
    }

    /// For each use, the caller if it is a call.
    fn uses(self) -> impl Iterator<Item = Option<Self>> {
        let Value { module, raw } = self.0;
        let uses = module.list(llvm!(module, GetFirstUse(raw)), module.api.GetNextUse);
        uses.map(move |each| {
            let user = llvm!(module, GetUser(each.raw));
            let call = module.value(llvm!(module, IsACallInst(user)))?;
            let block = llvm!(module, GetInstructionParent(call.raw));
            let caller = call.sibling(llvm!(module, GetBasicBlockParent(block)));
            (llvm!(module, GetCalledValue(call.raw)) == raw).then_some(Self(caller))
        })
    }

    pub(crate) fn blocks(self) -> impl Iterator<Item = Block<'a>> {
        let Value { module, raw } = self.0;
        let first = llvm!(module, GetFirstBasicBlock(raw));
        module.list(first, module.api.GetNextBasicBlock).map(Block)
    }

    /// Its blocks, and the graph of their indices.
    pub(crate) fn graph(self) -> (Vec<Block<'a>>, Graph) {
        let blocks = Vec::from_iter(self.blocks());
        let index: HashMap<_, _> = blocks.iter().copied().zip(0..).collect();
        let successors = |block: &Block| {
            block
                .terminator()
                .successors()
                .map(|to| index[&to])
                .collect()
        };
        let graph = Graph::new(blocks.iter().map(successors).collect());
        (blocks, graph)
    }

    /// Passes values from block to block through variables, so that a definition need not
    /// dominate its uses. LLVM's `mem2reg` turns the variables back into values.
    pub(crate) fn spill(self) {
        let all = Vec::from_iter(self.blocks());
        let defined =
            |block: Block<'a>| block.instructions().map(move |each| (each.value(), block));
        let homes = HashMap::<_, _>::from_iter(all[1..].iter().copied().flat_map(defined));
        let (mut variables, mut loads) = (HashMap::new(), HashMap::new());
        for &block in &all {
            for user in Vec::from_iter(block.instructions()) {
                for (index, (value, reader)) in user.operands(block).into_iter().enumerate() {
                    if let Some(home) = homes.get(&value).filter(|&&home| home != reader) {
                        let store = || home.store(value, all[0]);
                        let variable = *variables.entry(value).or_insert_with(store);
                        let load = || reader.load(value, variable);
                        user.set_operand(index, *loads.entry((value, reader)).or_insert_with(load));
                    }
                }
            }
        }
    }

    /// Deletes `blocks`, which only each other refer to.
    pub(crate) fn delete(self, blocks: impl Iterator<Item = Block<'a>> + Clone) {
        let instructions = Vec::from_iter(blocks.clone().flat_map(Block::instructions));
        instructions.into_iter().for_each(|each| each.delete());
        for block in blocks {
            llvm!(self.0.module, DeleteBasicBlock(block.0.raw));
        }
    }
}
