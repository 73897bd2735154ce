package effects

import (
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// An outcome says how a function is certain to end after an operation. A write
// that is always followed by the job's failure, such as that of a fail-once
// flag, is not part of the job's state.
type outcome uint8

const (
	maySucceed outcome = iota
	failsWithError
	panics
)

// findOutcomes returns the outcome of each block. An endless loop may succeed.
func findOutcomes(fn *ssa.Function) []outcome {
	outcomes := make([]outcome, len(fn.Blocks))
	for changed := true; changed; {
		changed = false
		for _, block := range slices.Backward(fn.Blocks) {
			found := panics
			if ret, ok := block.Instrs[len(block.Instrs)-1].(*ssa.Return); ok {
				found = maySucceed
				if returnsError(fn.Signature) && isNonNil(getReturnedError(ret), block) {
					found = failsWithError
				}
			}
			for _, next := range block.Succs {
				found = min(found, outcomes[next.Index])
			}
			changed = changed || found != outcomes[block.Index]
			outcomes[block.Index] = found
		}
	}
	return outcomes
}

// getReturnedError looks through the result variable of a function that defers.
func getReturnedError(ret *ssa.Return) ssa.Value {
	result := ret.Results[len(ret.Results)-1]
	if load, ok := result.(*ssa.UnOp); ok && load.Op == token.MUL {
		for _, instruction := range slices.Backward(ret.Block().Instrs) {
			if store, ok := instruction.(*ssa.Store); ok && store.Addr == load.X {
				return store.Val
			}
		}
	}
	return result
}

// isNonNil reports whether the error err is not nil in block. A variable that is named like a sentinel error counts as one.
func isNonNil(err ssa.Value, block *ssa.BasicBlock) bool {
	switch v := err.(type) {
	case *ssa.MakeInterface:
		return true
	case *ssa.UnOp:
		if global, ok := v.X.(*ssa.Global); ok && matchesAny(global.Name(), "Err[A-Z]* err[A-Z]* EOF Canceled DeadlineExceeded") {
			return true
		}
	case *ssa.Call:
		if name := getCalleeName(v); name == "errors.New" || name == "fmt.Errorf" {
			return true
		}
	}
	branch := getNonNilBranch(err)
	return branch != nil && len(branch.Preds) == 1 && branch.Dominates(block)
}

func getCalleeName(v *ssa.Call) string {
	if callee := v.Call.StaticCallee(); callee != nil {
		if fn, ok := callee.Object().(*types.Func); ok {
			return getFuncName(fn)
		}
	}
	return ""
}

// getBranch returns the block that runs if condition has the given value, or nil if no if statement tests it.
func getBranch(condition ssa.Value, value bool) *ssa.BasicBlock {
	for _, user := range *condition.Referrers() {
		if test, ok := user.(*ssa.If); ok && test.Block() == condition.(ssa.Instruction).Block() {
			if value {
				return test.Block().Succs[0]
			}
			return test.Block().Succs[1]
		}
	}
	return nil
}

func getNonNilBranch(err ssa.Value) *ssa.BasicBlock {
	if err.Referrers() == nil {
		return nil
	}
	for _, user := range *err.Referrers() {
		if comparison, ok := user.(*ssa.BinOp); ok {
			if other, ok := comparison.Y.(*ssa.Const); ok && other.IsNil() {
				return getBranch(comparison, comparison.Op == token.NEQ)
			}
		}
	}
	return nil
}

// propagatesError reports whether the caller fails whenever v returns an error.
func propagatesError(v *ssa.Call, outcomes []outcome) bool {
	signature := v.Call.Signature()
	if !returnsError(signature) {
		return false
	}
	var err ssa.Value = v
	for _, user := range *v.Referrers() {
		if extract, ok := user.(*ssa.Extract); ok && extract.Index == signature.Results().Len()-1 {
			err = extract
		}
	}
	if ret, ok := v.Block().Instrs[len(v.Block().Instrs)-1].(*ssa.Return); ok {
		return returnsError(v.Parent().Signature) && getReturnedError(ret) == err
	}
	branch := getNonNilBranch(err)
	return branch != nil && outcomes[branch.Index] != maySucceed
}

// getConditionalOutcome returns the outcome of the branch in which an atomic test-and-set has changed its flag.
func getConditionalOutcome(v *ssa.Call, outcomes []outcome) outcome {
	var branch *ssa.BasicBlock
	switch name := getCalleeName(v); {
	case matchesAny(name, "sync/atomic.CompareAndSwap* sync/atomic.*.CompareAndSwap"):
		branch = getBranch(v, true)
	case name == "sync/atomic.Bool.Swap":
		if stored, ok := v.Call.Args[len(v.Call.Args)-1].(*ssa.Const); ok {
			branch = getBranch(v, stored.Value.String() != "true")
		}
	}
	if branch == nil {
		return maySucceed
	}
	return outcomes[branch.Index]
}
