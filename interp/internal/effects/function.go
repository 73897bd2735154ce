// Package effects works out what the functions of a session do to memory.
//
// [Program.Define] reduces an SSA function to its operations on references, and
// keeps nothing of the SSA. A query runs an inclusion-based points-to analysis
// from one entry function, with a copy of each callee for each call site.
// Library functions are modelled by the table in library.go. Every answer errs
// towards writing and sharing.
package effects

import (
	"go/token"
	"go/types"

	"golang.org/x/tools/go/types/typeutil"
)

// A Program indexes a session's functions by position, and its methods by receiver.
// It is not safe for concurrent use.
type Program struct {
	pkg        *types.Package
	methods    typeutil.Map // receiver type → map[string]*Function
	byName     map[string][]*Function
	byPosition map[token.Pos][]*Function // declarations and literals, with all their instances
}

// NewProgram returns an empty program whose session variables are those of pkg.
func NewProgram(pkg *types.Package) *Program {
	return &Program{pkg: pkg, byName: map[string][]*Function{}, byPosition: map[token.Pos][]*Function{}}
}

func (p *Program) addMethod(receiver types.Type, name string, f *Function) {
	if p.getMethods(receiver) == nil {
		p.methods.Set(receiver, map[string]*Function{})
	}
	p.getMethods(receiver)[name] = f
	p.byName[name] = append(p.byName[name], f)
}

func (p *Program) getMethods(receiver types.Type) map[string]*Function {
	methods, _ := p.methods.At(receiver).(map[string]*Function)
	return methods
}

// A Function is the reduced form of one function. It is immutable once defined.
type Function struct {
	Name       string    // with its receiver and type arguments
	Start, End token.Pos // of its declaration or literal, if it has one

	params     []register // the receiver first
	results    []register
	captures   []capture
	constants  []constant
	operations []operation // in block order
	successors [][]int32   // by block

	registerCount int
	emitParam     int  // the index in params of a trailing func(T) or func(T) bool, or -1
	returnsError  bool // as its last result
	recovers      bool
	usesUnsafe    bool
}

// A register holds all the references in one SSA value. Register 0 stands for values that have none.
type register int32

// A capture is a free variable: the address of a variable, or the receiver of a method value.
type capture struct {
	register register
	name     string
	pos      token.Pos
}

// A constant is the address of a package-level variable, or a function used as a value.
type constant struct {
	register register
	variable *types.Var // of the session
	function *Function
	library  *model // if all three are nil, it is a library's variable
}

type opcode uint8

const (
	opAllocate opcode = iota // result = a new object
	opCopy                   // result = operands
	opField                  // result = &operands[0].field
	opLoad                   // result = *operands[0]
	opStore                  // *operands[0] = operands[1:]
	opSend                   // operands[0] <- operands[1]
	opReceive                // result = <-operands[0]
	opBox                    // result = an interface that holds operands[0], of type boxed
	opUnbox                  // result = the value in the interface operands[0]
	opClosure                // result = call.callee, bound to operands
	opCall
)

type operation struct {
	opcode   opcode
	outcome  outcome
	block    int32
	field    int32
	result   register
	operands []register
	pos      token.Pos
	boxed    types.Type
	call     *call
}

// A call has a callee, a method, a model alone for a library function, or none of them for
// a func value. The receiver or the func value is the first operand.
type call struct {
	callee *Function
	method string
	model  *model // of the library function or of the interface's method

	results      []register
	errorResults indexSet
	// The operands that are funcs, interface values of unknown dynamic type, and handles.
	funcs, interfaces, handles indexSet

	concurrent, deferred bool
	propagatesError      bool // a non-nil error from the callee makes the caller fail
}

// An indexSet is a set of operand or result indexes. Index 15 stands for all later ones too.
type indexSet uint16

const allIndexes = ^indexSet(0)

func only(index int) indexSet         { return 1 << min(index, 15) }
func (s indexSet) has(index int) bool { return s&only(index) != 0 }
