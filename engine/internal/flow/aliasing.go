package flow

import (
	"reflect"
	"slices"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// This file decides where records are deep-copied. The invariant is that a
// subtask whose input is mutable gets records that share no memory with
// anything else, and that nothing writes the memory of any other record.

// A copyPolicy is a subtask's part of the job's decision. The zero policy copies everywhere.
type copyPolicy struct{ isInputReadOnly, isOutputReadOnly bool }

// IsInputMutable reports whether this subtask or a later one may write or keep
// what its input records refer to. If so, a record must be copied before it is used twice.
func (s *Subtask) IsInputMutable() bool { return !s.copies.isInputReadOnly }

// IsOutputMutable is IsInputMutable for the consumers of the main output.
func (s *Subtask) IsOutputMutable() bool { return !s.copies.isOutputReadOnly }

// SetMutability sets what IsInputMutable and IsOutputMutable report. It is called once all functions are bound.
func (s *Subtask) SetMutability(input, output bool) {
	s.copies = copyPolicy{isInputReadOnly: !input, isOutputReadOnly: !output}
	if s.collector != nil {
		s.collector.copies = s.collector.out.Values.Type.Shares && s.MustCopyEmitted()
		s.collector.prepare()
	}
}

// WritesRecords reports whether a function of s may write or keep what an input record refers to.
func (s *Subtask) WritesRecords() bool {
	return slices.ContainsFunc(s.callers, func(c *Caller) bool {
		return c.hasRecordParam(c.effects.WritesParam) || c.hasRecordParam(c.effects.RetainsParam)
	})
}

// ReturnsRecords reports whether the result of a function of s may refer to what an input record refers to.
func (s *Subtask) ReturnsRecords() bool {
	return slices.ContainsFunc(s.callers, func(c *Caller) bool {
		return c.result != nil && c.hasRecordParam(c.effects.OutputAliasesParam)
	})
}

// MustCopyEmitted reports whether each emitted value must be copied before emit
// returns. If the output is mutable it must, since the function may still read the value.
func (s *Subtask) MustCopyEmitted() bool {
	hasEmitParam := slices.ContainsFunc(s.callers, func(c *Caller) bool { return c.fn.Emits() != nil })
	return !hasEmitParam || s.IsOutputMutable() || slices.ContainsFunc(s.callers, (*Caller).IsOutputShared)
}

// An EffectCache holds the effects of a job's functions for all its subtasks and
// attempts. A restart must not analyze again, as it holds no lock on a session's variables.
type EffectCache map[*udf.Func]host.Effects

// getEffects returns what fn may do to memory, with parameters indexed as in a [host.Shape].
func (j *Job) getEffects(fn *udf.Func) host.Effects {
	effects, ok := j.Effects[fn]
	if !ok {
		effects = analyzeEffects(j.Runner, fn)
		effects.WrittenVariables, effects.ReadVariables = nil, nil // they would keep the variables alive
		j.Effects[fn] = effects
	}
	return effects
}

func analyzeEffects(runner host.Runner, fn *udf.Func) host.Effects {
	if builtin, ok := fn.Native.(udf.Builtin); ok {
		return builtin.Effects()
	}
	types := append([]reflect.Type{fn.Out, fn.Emits()}, fn.In...)
	if !slices.ContainsFunc(types, canAlias) { // no effect can matter, so the analysis is not worth its time
		return host.Effects{}
	}
	analyzer, ok := runner.(host.Analyzer)
	if !ok || !fn.Value.IsValid() || takesCallback(fn) {
		return unknownEffects
	}
	effects, ok := analyzer.Effects(host.Func{Value: fn.Value, Method: fn.Method})
	if !ok {
		return unknownEffects
	}
	return effects
}

// takesCallback reports whether records pass through a func parameter other than emit, such as an iterator.
func takesCallback(fn *udf.Func) bool {
	params := fn.In
	if fn.Emits() != nil {
		params = params[:len(params)-1]
	}
	return slices.ContainsFunc(params, func(t reflect.Type) bool { return t.Kind() == reflect.Func })
}

var (
	allParams      = [host.MaxParams]bool(slices.Repeat([]bool{true}, host.MaxParams))
	unknownEffects = host.Effects{
		WritesParam: allParams, RetainsParam: allParams, OutputAliasesParam: allParams, StoresShared: allParams,
		OutputShared: true, WritesAfterEmit: true,
	}
)

// MarkState declares that parameter k refers to the operator's state, not to a record.
func (c *Caller) MarkState(k int) { c.isState[c.first+k] = true }

// MarkReducer declares that the result replaces the two arguments, which are accumulators.
func (c *Caller) MarkReducer() { c.accumulators = new(column.AccumulatorCopier) }

// hasRecordParam reports whether one of the flagged parameters is a record that refers to mutable memory.
func (c *Caller) hasRecordParam(flags [host.MaxParams]bool) bool {
	for k, t := range c.fn.In {
		if flags[c.first+k] && !c.isState[c.first+k] && canAlias(t) {
			return true
		}
	}
	return false
}

// canAlias reports whether a value of type t, which may be nil, gives access to the memory of a record.
func canAlias(t reflect.Type) bool {
	if t == nil {
		return false
	}
	isIterator := t.Kind() == reflect.Func && t.NumIn() == 1 && t.In(0).Kind() == reflect.Func
	return isIterator || t.Kind() == reflect.Interface || column.TypeOf(t).Shares
}

// IsOutputShared reports whether a result or an emitted value may refer to
// memory that is written later, or that belongs to the operator's state.
func (c *Caller) IsOutputShared() bool {
	e := &c.effects
	for k := range c.fn.In {
		param := c.first + k
		if e.OutputAliasesParam[param] && (c.isState[param] || e.RetainsParam[param] && c.accumulators == nil) {
			return true
		}
	}
	return e.OutputShared || e.WritesAfterEmit
}

// MayShareArg reports whether, after a call, argument k may refer to memory that the function can still reach.
func (c *Caller) MayShareArg(k int) bool {
	return c.effects.StoresShared[c.first+k] || c.effects.RetainsParam[c.first+k]
}

// IsArgReadOnly reports whether the function neither writes nor keeps what argument k refers to.
func (c *Caller) IsArgReadOnly(k int) bool {
	return !c.effects.WritesParam[c.first+k] && !c.effects.RetainsParam[c.first+k]
}

// SetAfterCall sets a function that runs after each call, while a session's lock is still held.
func (c *Caller) SetAfterCall(afterCall func(i int)) { c.call.AfterCall = afterCall }

// prepareResultCopies makes a run that starts at call lo copy each result that may be shared.
func (c *Caller) prepareResultCopies(lo, hi int) {
	if c.call.AfterCall == nil {
		if !c.IsOutputShared() {
			return
		}
		c.call.AfterCall = c.copyResult
	}
	c.end = hi
	if c.accumulators != nil {
		c.accumulators.Reset()
		c.addAccumulators(lo)
	}
}

func (c *Caller) addAccumulators(i int) {
	for k := range 2 {
		c.accumulators.AddArgument(c.result, c.call.In[c.first+k].At(c.roles[k], i, c.result.Size))
	}
}

func (c *Caller) copyResult(i int) {
	t := c.result
	result := c.call.Out[0].At(c.resultRoles[0], i, t.Size)
	if c.accumulators == nil {
		c.copier.Unshare(t, result)
		return
	}
	c.accumulators.Unshare(t, result)
	if len(c.resultRoles) > 1 {
		t.Assign(c.call.Out[1].At(c.resultRoles[1], i, t.Size), result)
	}
	if i+1 < c.end {
		c.addAccumulators(i + 1)
	}
}
