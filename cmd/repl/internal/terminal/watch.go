package terminal

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/runnel-go/runnel/cmd/repl/internal/keys"
	"github.com/runnel-go/runnel/cmd/repl/internal/screen"
	"github.com/runnel-go/runnel/display"
	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/interp"
)

const (
	firstFrameDelay = 30 * time.Millisecond // a job that ends sooner is drawn only once
	frameInterval   = 100 * time.Millisecond

	// tableChrome counts a table's borders, header and footer, the line of keys,
	// and a line for what was printed before.
	tableChrome = 7
)

// A watcher shows one job in the screen's region.
type watcher struct {
	*repl
	job      *interp.Job
	snapshot interp.Snapshot
	paused   bool // the snapshot is kept; the job runs on
	viewport display.Viewport

	drawn       display.Frame
	drawnLayout display.Layout
	drawnHint   string
}

// Watch shows a job until it ends or the user leaves it in the background.
func (r *repl) Watch(ctx context.Context, job *interp.Job, again bool) {
	w := &watcher{repl: r, job: job, snapshot: job.Snapshot()}
	w.fit()
	if again && job.Ended() && w.snapshot.Rows > w.viewport.Rows {
		w.scroll(0) // there is more to see than was printed
	}
	r.background.Delete(job)
	w.run(ctx)
	if ctx.Err() != nil {
		<-job.Done()
	}

	w.snapshot = job.Snapshot()
	w.fit()
	r.screen.Commit(display.Render(w.snapshot.Frame(ctx, w.viewport), r.layout()))
	if w.snapshot.Status.State == engine.JobRunning {
		r.say(display.Faint, fmt.Sprintf("job %[1]d runs in the background; :show %[1]d brings it back, :cancel %[1]d stops it", job.ID))
		r.background.Store(job, true)
		job.AtEnd(func() {
			if _, unseen := r.background.LoadAndDelete(job); unseen {
				r.Show(job.Snapshot().Status)
			}
		})
	} else if w.snapshot.Rows > w.viewport.Rows && !again {
		r.say(display.Faint, fmt.Sprintf(":show %d scrolls through the table", job.ID))
	}
}

func (w *watcher) run(ctx context.Context) {
	pressed := make(chan keys.Key, 64)
	w.keyboard.divert(pressed)
	defer w.keyboard.divert(nil)
	for wait := firstFrameDelay; ; wait = frameInterval {
		ended := w.job.Done()
		if w.paused {
			ended = nil
		}
		select {
		case <-ctx.Done():
			return
		case <-ended:
			return
		case <-w.keyboard.closed:
			return
		case key := <-pressed:
			if !w.press(key) {
				return
			}
		case <-w.resized:
			w.drawn = display.Frame{}
		case <-time.After(wait):
		}
		w.draw(ctx)
	}
}

// press reports whether to keep watching.
func (w *watcher) press(key keys.Key) bool {
	switch key.Code {
	case keys.Enter, keys.CtrlZ, keys.CtrlD, 'b', 'q':
		return false
	case ' ', 'p':
		w.paused = !w.paused
		w.viewport.Scrolled = false
	case keys.Up, 'k':
		w.scroll(-1)
	case keys.Down, 'j':
		w.scroll(1)
	case keys.PageUp:
		w.scroll(-w.viewport.Rows)
	case keys.PageDown:
		w.scroll(w.viewport.Rows)
	case keys.Home, 'g':
		w.scroll(-w.snapshot.Rows)
	case keys.End, 'G':
		w.scroll(w.snapshot.Rows)
	case keys.CtrlL:
		w.screen.Clear()
	}
	return true
}

// scroll pauses too, or the rows would move under the reader.
func (w *watcher) scroll(rows int) {
	first, _ := w.snapshot.Range(w.viewport)
	w.viewport.First = first + rows
	w.viewport.Scrolled, w.paused = true, true
}

func (w *watcher) fit() {
	_, height := w.screen.Size()
	w.viewport.Rows = max(1, height-tableChrome-len(w.snapshot.Status.Lines(w.layout())))
}

func (w *watcher) draw(ctx context.Context) {
	if !w.paused {
		w.snapshot = w.job.Snapshot()
	}
	w.fit()
	frame, layout, hint := w.snapshot.Frame(ctx, w.viewport), w.layout(), w.hint()
	if hint == w.drawnHint && layout == w.drawnLayout && reflect.DeepEqual(frame, w.drawn) {
		return
	}
	w.drawn, w.drawnLayout, w.drawnHint = frame, layout, hint
	w.screen.Show(screen.Region{Lines: append(frame.Lines(layout), layout.Paint(display.Faint, hint))})
}

func (w *watcher) hint() string {
	switch {
	case w.job.Ended():
		return "↑↓ PgUp PgDn scroll · Enter leave"
	case w.paused:
		return "paused · Space resume · ↑↓ scroll · Enter background · Ctrl-C stop"
	}
	return "Space pause · ↑↓ scroll · Enter background · Ctrl-C stop"
}
