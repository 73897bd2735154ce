package display

import (
	"fmt"
	"strings"
	"time"

	"github.com/runnel-go/runnel/engine"
)

const separator = " · "

// A Status is the line that says how a job is doing.
type Status struct {
	Job   int // its number in the session
	State engine.JobStatus
	Stats engine.JobStats
	Rows  int64   // in its table, held or not; -1 if it has none
	Rate  float64 // records read in a second, lately
	Why   string  // why its table is empty, if that is known
	Note  string  // what the front end has to add
}

// StateName returns "running", "finished", "cancelled" or "failed".
func (s Status) StateName() string {
	if s.State == engine.JobCanceled {
		return "cancelled"
	}
	return strings.ToLower(string(s.State))
}

// Facts returns the parts of the line after the job's number, its state first.
func (s Status) Facts() []string {
	facts := []string{s.StateName()}
	running := s.State == engine.JobRunning
	if running && s.Stats.Progress >= 0 {
		facts = append(facts, fmt.Sprintf("%d%%", int(100*s.Stats.Progress)))
	}
	if s.Rows >= 0 {
		facts = append(facts, Count(s.Rows, "row"))
	}
	read := "read " + grouped(s.Stats.Read)
	if !running {
		read += " in " + Duration(s.Stats.Elapsed)
	}
	facts = append(facts, read, rate(s.Rate))
	if timed := !s.Stats.Watermark.IsZero(); timed || s.Stats.Late > 0 {
		if timed && s.State != engine.JobFinished {
			facts = append(facts, "watermark "+formatEventTime(s.Stats.Watermark))
		}
		facts = append(facts, grouped(s.Stats.Late)+" late")
	}
	if s.Stats.Mode != "" {
		facts = append(facts, s.Stats.Mode)
	}
	return facts
}

// Warning tells of the records that reached no result, or is empty if there are none.
func (s Status) Warning() string {
	if dropped := s.Stats.Dropped(); dropped != "" {
		return fmt.Sprintf("job %d dropped records: %s", s.Job, dropped)
	}
	return ""
}

// Lines implements [View].
func (s Status) Lines(l Layout) []string {
	lines := []string{fmt.Sprintf("job %d", s.Job)}
	for _, fact := range s.Facts() {
		fact = EscapeLine(fact)
		if last := &lines[len(lines)-1]; l.Width == 0 || Width(*last+separator+fact) <= l.Width {
			*last += separator + fact
		} else {
			lines = append(lines, fact)
		}
	}
	for i, line := range lines {
		lines[i] = l.Paint(Cyan, line)
	}
	if warning := s.Warning(); warning != "" {
		lines = append(lines, l.Paint(Yellow, warning))
	}
	if s.Why != "" {
		lines = append(lines, l.hanging(Yellow, "why: ", s.Why)...)
	}
	if s.Note != "" {
		lines = append(lines, l.hanging(Yellow, "note: ", s.Note)...)
	}
	return lines
}

func rate(perSecond float64) string {
	switch {
	case perSecond >= 1e6:
		return fmt.Sprintf("%.1fM/s", perSecond/1e6)
	case perSecond >= 1e3:
		return fmt.Sprintf("%.1fk/s", perSecond/1e3)
	case perSecond >= 10 || perSecond == 0:
		return fmt.Sprintf("%.0f/s", perSecond)
	}
	return fmt.Sprintf("%.1f/s", perSecond)
}

// Duration returns d to three significant digits.
func Duration(d time.Duration) string {
	unit := time.Nanosecond
	for d/unit >= 1000 && unit < time.Second {
		unit *= 10
	}
	return d.Round(unit).String()
}
