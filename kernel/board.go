package kernel

import (
	"context"
	"crypto/rand"
	"maps"
	"sync"
	"time"

	"github.com/runnel-go/runnel/display"
	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/interp"
)

const (
	firstFrameDelay = 30 * time.Millisecond // a job that ends sooner is drawn only once
	frameInterval   = 200 * time.Millisecond
	shortSourceTime = 150 * time.Millisecond // how long a cell waits for a job that is not known to end

	runningRows = 20
	finalRows   = 100
)

// A board is the display of one job, which may stand in several cells.
type board struct {
	kernel *kernel
	job    *interp.Job
	id     string
	note   string // stands under the table while the job runs

	mu    sync.Mutex // held while a frame is made and sent, so the last one comes last
	drawn map[string]string
}

// Watch shows a job's table in the cell and keeps it up to date until the job
// ends. The cell waits for that only if it is going to happen.
func (o *output) Watch(ctx context.Context, job *interp.Job, again bool) {
	if o.silent {
		job.Await(ctx, shortSourceTime)
		return
	}
	select {
	case <-job.Done():
	case <-time.After(firstFrameDelay):
	}
	o.flush()
	b := &board{kernel: o.kernel, job: job, id: rand.Text()}
	if !o.allowStdin && !job.Bounded() { // nobody is watching, as under nbconvert, and any frame may be the one that is saved
		b.note = "the job was still running, so there may be more results; " + interp.HowToWait
	}
	if job.Ended() {
		rows := finalRows
		if again {
			rows = display.MaxLiveRows
		}
		o.publish("display_data", displayData(b.id, b.frame(ctx, rows)))
		return
	}

	stored, painted := o.kernel.boards.LoadOrStore(job, b)
	b = stored.(*board)
	b.mu.Lock()
	b.drawn = b.frame(ctx, runningRows)
	o.publish("display_data", displayData(b.id, b.drawn))
	b.mu.Unlock()
	if !painted {
		b.follow(o)
	}
	if !again {
		job.Await(ctx, shortSourceTime)
	}
}

// follow repaints the board until the job ends, and then once more.
func (b *board) follow(cell *output) {
	ctx, stop := context.WithCancel(b.kernel.alive)
	var painting sync.WaitGroup
	painting.Go(func() {
		for {
			select {
			case <-time.After(frameInterval):
				b.paint(ctx, runningRows)
			case <-b.job.Done():
				return
			}
		}
	})
	b.job.AtEnd(func() {
		stop()
		painting.Wait()
		b.kernel.boards.Delete(b.job)
		cell.flush()
		b.paint(b.kernel.interruptible(false), finalRows)
	})
}

func (b *board) paint(ctx context.Context, rows int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	data := b.frame(ctx, rows)
	if superseded := rows == runningRows && ctx.Err() != nil; !superseded && !maps.Equal(data, b.drawn) {
		b.drawn = data
		b.kernel.update(b.id, data)
	}
}

func (b *board) frame(ctx context.Context, rows int) map[string]string {
	snapshot := b.job.Snapshot()
	if snapshot.Status.State == engine.JobRunning {
		snapshot.Status.Note = b.note
	}
	return bundle(snapshot.Frame(ctx, display.Viewport{Rows: rows}))
}
