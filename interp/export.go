package interp

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/runnel-go/runnel/interp/internal/export"
)

func exportModule(c call) error {
	dir, stream, _ := strings.Cut(c.argument, " ")
	if quoted, err := strconv.QuotedPrefix(c.argument); err == nil {
		dir, stream = quoted, c.argument[len(quoted):]
	}
	if dir, stream = pathArgument(dir), strings.TrimSpace(stream); dir == "" {
		return c.errorf("needs the name of a folder")
	}
	s := c.session
	session := export.Session{History: s.evaluator.History(), StartedJob: s.startedJob, Replaced: s.replaced}
	var program *export.Program
	var refusal error
	if err := c.guard(c.ctx, func() { program, refusal = export.New(session, stream) }); err != nil {
		return err
	}
	if refusal != nil {
		return c.errorf("%w", refusal)
	}
	if err := program.Write(dir); err != nil {
		return c.errorf("%w", err)
	}
	for _, note := range program.Notes {
		c.note(note)
	}
	c.note(fmt.Sprintf("exported %s to %s; go build makes it a program", program.About, dir))
	return nil
}

func (s *Session) startedJob(cell string) bool {
	return slices.ContainsFunc(s.Jobs(), func(j *Job) bool { return j.Cell == cell || strings.HasPrefix(j.client.Name(), cell+":") })
}
