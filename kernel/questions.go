package kernel

import (
	"runtime"
	"runtime/debug"
	"strings"
	"unicode/utf8"

	"github.com/runnel-go/runnel/display"
	"github.com/runnel-go/runnel/kernel/internal/wire"
)

func kernelInfo(*wire.Message) (object, error) {
	version := "(devel)"
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		version = build.Main.Version
	}
	return object{
		"protocol_version":       wire.Version,
		"implementation":         specName,
		"implementation_version": version,
		"banner":                 "Runnel: Go for streams. Type :help for help.",
		"help_links":             []object{},
		"language_info": object{
			"name": "go", "version": strings.TrimPrefix(runtime.Version(), "go"), "file_extension": ".go",
			"mimetype": "text/x-go", "codemirror_mode": "go", "pygments_lexer": "go",
		},
	}, nil
}

// A place is a position in a cell that is being typed.
type place struct {
	Code   string
	Cursor int `json:"cursor_pos"` // in code points
}

// offset returns the cursor in bytes.
func (p place) offset() int {
	for i := range p.Code {
		if p.Cursor--; p.Cursor < 0 {
			return i
		}
	}
	return len(p.Code)
}

func (k *kernel) complete(_ *wire.Message, at place) (object, error) {
	completion := k.session.Complete(at.Code, at.offset())
	start, end := utf8.RuneCountInString(at.Code[:completion.Start]), utf8.RuneCountInString(at.Code[:at.offset()])
	matches, details := []string{}, []object{}
	for _, c := range completion.Candidates {
		matches = append(matches, c.Text)
		details = append(details, object{"start": start, "end": end, "text": c.Text, "type": c.Kind, "signature": c.Detail})
	}
	return object{"matches": matches, "cursor_start": start, "cursor_end": end, "metadata": object{"_jupyter_types_experimental": details}}, nil
}

func (k *kernel) inspect(_ *wire.Message, at place) (object, error) {
	data := map[string]string{}
	text := k.session.Inspect(at.Code, at.offset())
	if text != "" {
		data = bundle(display.Text(text))
	}
	return object{"found": text != "", "data": data, "metadata": object{}}, nil
}

func (k *kernel) isComplete(_ *wire.Message, content struct{ Code string }) (object, error) {
	if k.session.IsComplete(content.Code) {
		return object{"status": "complete"}, nil
	}
	line := content.Code[strings.LastIndexByte(content.Code, '\n')+1:]
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	if strings.HasSuffix(line, "{") || strings.HasSuffix(line, "(") {
		indent += "\t"
	}
	return object{"status": "incomplete", "indent": indent}, nil
}

type commOpen struct {
	ID string `json:"comm_id"`
}

// refuseComm closes a comm at once, as the protocol asks when its target is unknown.
func (k *kernel) refuseComm(request *wire.Message, comm commOpen) (object, error) {
	k.server.Publish(request, "comm_close", object{"comm_id": comm.ID, "data": object{}})
	return object{}, nil
}
