package flow

import "time"

// What sources and sinks do for checkpoints. The methods are called on the
// subtask's own thread, between batches. Their bytes are stored as they are, so
// they must mean the same to another process and to later versions.

// A Resumable source can carry on from a checkpoint. Its readers are [Positioned].
type Resumable interface {
	Source
	// Resume is Readers for a job that continues from the given positions: one
	// from each earlier subtask, of which there may have been more or fewer.
	// It returns an error if the input has changed. It is also called for a source
	// that had finished, whose readers are then asked only for their positions.
	Resume(subtasks []*Subtask, positions [][]byte) ([]Reader, error)
}

// A Positioned reader can say where it stands, even after its input has ended.
type Positioned interface {
	// Position covers exactly the records pushed so far.
	Position() ([]byte, error)
}

// A Replayer is a [Positioned] reader whose user code may run again from its start on a resume.
type Replayer interface {
	// Replays reports whether it does. Its saved accumulators are then not restored, since they are counted again.
	Replays() bool
}

// A Committer is a sink that publishes its output in two steps.
//
// A job without checkpoints calls Prepare and Commit once, when its input ends
// or it is cancelled. A job with them takes a last checkpoint when its input ends.
type Committer interface {
	// Recover comes before the first record, with what each earlier subtask
	// prepared for the checkpoint that the job resumes; nil if it starts afresh.
	// Among them the subtasks publish all that, unless it already is, and drop
	// whatever was written later. Job names the job across its restarts;
	// it is empty if the job can have none.
	Recover(job string, prepared [][]byte) error
	// Prepare makes the output so far durable but not visible. It describes all
	// that the subtask has prepared and not yet committed.
	Prepare(checkpoint int64) ([]byte, error)
	// Commit publishes what was prepared for that checkpoint and earlier ones.
	Commit(checkpoint int64) error
}

// An Endpoint is a [Source] or a sink's [Spec] that uses an external resource.
// A checkpoint is refused by a job in which the location differs.
type Endpoint interface {
	// Location identifies the resource in a stable form, such as an absolute path or topic names.
	Location() string
}

// An Expiring is the [Spec] of a [Committer] whose output is lost unless it is committed in time.
type Expiring interface {
	// MaxCheckpointInterval replaces a longer interval of the job.
	MaxCheckpointInterval() time.Duration
}
