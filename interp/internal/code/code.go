// Package code defines the subset of Go that cells are lowered to. Both the
// interpreter and the compiler run it, which is why they give the same answers.
//
// The subset has only what yaegi gets right: flat variables, one operation to a
// statement, gotos, and calls of func values. Its types are bare layouts, in
// which every reference is an unsafe.Pointer and an interface is two of them.
// Whatever needs a type's identity is a call into package rt.
package code

import (
	"reflect"
	"strings"

	"github.com/runnel-go/runnel/interp/internal/rt"
	"github.com/runnel-go/runnel/interp/internal/source"
)

// A Func is a lowered function. It refers to nothing in go/types, so it can be
// compiled in the background while the session moves on.
//
// In its text, "t" is the calling *rt.Header, "$3" is Links[3], and every
// variable and label ends in "@", which inlining replaces to keep them apart.
type Func struct {
	Params  []Var // the first is the pointer to what a closure captured
	Results []reflect.Type
	Vars    []Var
	Lines   []Line
	Links   []Link

	// Locks says what the function, with everything that it calls by name, does to
	// session variables and to the variables that it captured. The first call computes it.
	Locks func() (globals, captures rt.Access)
}

// A Var is a variable or parameter.
type Var struct {
	Name string
	Type reflect.Type
}

// A Tier is one of the two ways in which code runs.
type Tier uint8

const (
	Both Tier = iota
	Interpreted
	Compiled
)

// An Op is a kind of line.
type Op uint8

const (
	Statement Op = iota // Text
	Label               // Text is the label
	LoopHead            // a label at which the function can be interrupted, or move to compiled code
	Call                // Results = Links[Callee](Args)
	Return              // return Args
)

// A Line is one statement.
type Line struct {
	Op            Op
	Only          Tier
	Text          string
	Callee        int
	Args, Results []string
	Site          *source.Site // nil in library code
}

// A LinkKind says what a link refers to.
type LinkKind uint8

const (
	Type     LinkKind = iota // Type
	Constant                 // Value: a number, string, bool or zero value
	Address                  // Value: a pointer or func of this process
	Function                 // Callee, called by name
	Lend                     // turns &variable into a pointer that the callee does not keep
)

// A Link is something outside a function that its text refers to.
type Link struct {
	Kind   LinkKind
	Type   reflect.Type
	Value  reflect.Value
	Callee Callee // of an Address too, if a func value is made from it
}

// A Callee is a function as the machine holds it.
type Callee interface {
	Code() *Func
}

// State returns the variables whose values a function at a LoopHead needs.
func (f *Func) State() []Var {
	return append(f.Params[:len(f.Params):len(f.Params)], f.Vars...)
}

// Types returns the type of each variable.
func Types(vars []Var) []reflect.Type {
	types := make([]reflect.Type, len(vars))
	for i, v := range vars {
		types[i] = v.Type
	}
	return types
}

// Names returns the name of each variable.
func Names(vars []Var) []string {
	names := make([]string, len(vars))
	for i, v := range vars {
		names[i] = v.Name
	}
	return names
}

// Assign returns the statement that stores the values of call in results.
func Assign(results []string, call string) string {
	if len(results) == 0 {
		return call
	}
	return strings.Join(results, ", ") + " = " + call
}

// Expand fills in the placeholders of a function's text.
func Expand(text, suffix string, link func(i int) string) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '@':
			out.WriteString(suffix)
		case '$':
			n := 0
			for ; i+1 < len(text) && '0' <= text[i+1] && text[i+1] <= '9'; i++ {
				n = 10*n + int(text[i+1]-'0')
			}
			out.WriteString(link(n))
		default:
			out.WriteByte(text[i])
		}
	}
	return out.String()
}
