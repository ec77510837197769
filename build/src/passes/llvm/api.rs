//! The part of LLVM's C API that the passes need, from the library that ships with rustc.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::mem;
use std::path::Path;

use libloading::Library;

/// Any of LLVM's objects.
pub(super) type Ref = *mut c_void;

macro_rules! api {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)] // LLVM's names, less the prefix.
        pub(super) struct Api {
            $(pub(super) $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Api {
            pub(super) fn load(path: &Path) -> Result<Self, libloading::Error> {
                // SAFETY: the library is the compiler's own, and these are its signatures. It is
                // never unloaded, so the functions stay valid.
                unsafe {
                    let library = mem::ManuallyDrop::new(Library::new(path)?);
                    Ok(Self { $($name: *library.get(concat!("LLVM", stringify!($name)))?,)* })
                }
            }
        }
    };
}

api! {
    ContextCreate() -> Ref;
    ContextDispose(Ref);
    CreateMemoryBufferWithMemoryRangeCopy(*const u8, usize, *const c_char) -> Ref;
    ParseIRInContext(Ref, Ref, *mut Ref, *mut *mut c_char) -> c_int;
    WriteBitcodeToMemoryBuffer(Ref) -> Ref;
    GetBufferStart(Ref) -> *const u8;
    GetBufferSize(Ref) -> usize;
    DisposeMemoryBuffer(Ref);

    GetNamedGlobalWithLength(Ref, *const u8, usize) -> Ref;
    GetInitializer(Ref) -> Ref;
    IsAConstantDataArray(Ref) -> Ref;
    GetAsString(Ref, *mut usize) -> *const u8;

    GetFirstFunction(Ref) -> Ref;
    GetNextFunction(Ref) -> Ref;
    GetValueName2(Ref, *mut usize) -> *const u8;
    GetIntrinsicID(Ref) -> c_uint;
    LookupIntrinsicID(*const u8, usize) -> c_uint;
    GetIntrinsicDeclaration(Ref, c_uint, *const Ref, usize) -> Ref;
    GlobalGetValueType(Ref) -> Ref;
    GetFirstUse(Ref) -> Ref;
    GetNextUse(Ref) -> Ref;
    GetUser(Ref) -> Ref;

    GetEnumAttributeKindForName(*const u8, usize) -> c_uint;
    CreateEnumAttribute(Ref, c_uint, u64) -> Ref;
    CreateStringAttribute(Ref, *const u8, c_uint, *const u8, c_uint) -> Ref;
    GetEnumAttributeAtIndex(Ref, c_uint, c_uint) -> Ref;
    GetStringAttributeAtIndex(Ref, c_uint, *const u8, c_uint) -> Ref;
    AddAttributeAtIndex(Ref, c_uint, Ref);
    RemoveEnumAttributeAtIndex(Ref, c_uint, c_uint);
    GetCallSiteStringAttribute(Ref, c_uint, *const u8, c_uint) -> Ref;
    AddCallSiteAttribute(Ref, c_uint, Ref);

    GetFirstBasicBlock(Ref) -> Ref;
    GetNextBasicBlock(Ref) -> Ref;
    GetBasicBlockParent(Ref) -> Ref;
    GetBasicBlockTerminator(Ref) -> Ref;
    AppendBasicBlockInContext(Ref, Ref, *const c_char) -> Ref;
    MoveBasicBlockAfter(Ref, Ref);
    DeleteBasicBlock(Ref);

    GetFirstInstruction(Ref) -> Ref;
    GetNextInstruction(Ref) -> Ref;
    GetInstructionParent(Ref) -> Ref;
    InstructionClone(Ref) -> Ref;
    InstructionEraseFromParent(Ref);
    IsACallInst(Ref) -> Ref;
    IsAFunction(Ref) -> Ref;
    IsAPHINode(Ref) -> Ref;
    IsAReturnInst(Ref) -> Ref;
    IsAUnreachableInst(Ref) -> Ref;
    GetCalledValue(Ref) -> Ref;
    GetNumOperands(Ref) -> c_int;
    GetOperand(Ref, c_uint) -> Ref;
    SetOperand(Ref, c_uint, Ref);
    GetNumSuccessors(Ref) -> c_uint;
    GetSuccessor(Ref, c_uint) -> Ref;
    SetSuccessor(Ref, c_uint, Ref);
    CountIncoming(Ref) -> c_uint;
    GetIncomingValue(Ref, c_uint) -> Ref;
    GetIncomingBlock(Ref, c_uint) -> Ref;
    AddIncoming(Ref, *const Ref, *const Ref, c_uint);
    ReplaceAllUsesWith(Ref, Ref);
    TypeOf(Ref) -> Ref;
    Int32TypeInContext(Ref) -> Ref;
    ConstInt(Ref, u64, c_int) -> Ref;
    GetPoison(Ref) -> Ref;

    CreateBuilderInContext(Ref) -> Ref;
    DisposeBuilder(Ref);
    PositionBuilder(Ref, Ref, Ref);
    SetCurrentDebugLocation2(Ref, Ref);
    InsertIntoBuilder(Ref, Ref);
    BuildBr(Ref, Ref) -> Ref;
    BuildCondBr(Ref, Ref, Ref, Ref) -> Ref;
    BuildPhi(Ref, Ref, *const c_char) -> Ref;
    BuildAlloca(Ref, Ref, *const c_char) -> Ref;
    BuildStore(Ref, Ref, Ref) -> Ref;
    BuildLoad2(Ref, Ref, Ref, *const c_char) -> Ref;
    BuildICmp(Ref, c_uint, Ref, Ref, *const c_char) -> Ref;
    BuildFreeze(Ref, Ref, *const c_char) -> Ref;
    BuildCall2(Ref, Ref, Ref, *const Ref, c_uint, *const c_char) -> Ref;
}
