package flow

// A Spec is the plain description of an operator, from which each subtask makes
// its own instance. New binds user functions but calls none.
type Spec interface {
	New(s *Subtask) Operator
}

// An Operator turns batches into batches, which it hands to [Subtask.Push]. It
// holds no output back when a call returns, so between calls its state is all
// there is to it. It reports failure through [Subtask.Fail].
type Operator interface {
	// Process takes a batch from one of the operator's inputs. The batch's marks
	// are those of all inputs combined.
	Process(input int, b *Batch)
	// Finish is called when every input has ended.
	Finish()
}

// A Clocked operator also acts when processing time passes.
type Clocked interface {
	// Deadline returns when to call Tick next, or MaxTime.
	Deadline() int64
	Tick(now int64)
}

// A Source is the plain description of where records come from.
type Source interface {
	// Readers divides the input among the subtasks.
	Readers(subtasks []*Subtask) ([]Reader, error)
}

// A Reader is one subtask's share of a source.
type Reader interface {
	// Read pushes at most limit records and returns how many. It does not wait
	// for input: having returned 0 and true, it calls [Subtask.Wake] when some comes.
	Read(limit int) (n int, more bool)
}

// Timers is the part of the context that only some operators provide. Its
// methods act for the given call of the run in hand.
type Timers interface {
	SetTimer(call int, clock Clock, at int64, on bool)
	ClearState(call int)
}

// A Clock is one of the two kinds of time.
type Clock uint8

// The kinds of time.
const (
	EventTime Clock = iota
	ProcessingTime
)
