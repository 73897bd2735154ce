package rt

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"log"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/runnel-go/runnel/interp/internal/source"
)

// Packages log and slog ask the real stack where they were called from. These
// replacements put the place in the cell in their answer.
var logReplacements = sync.OnceValue(func() map[string]any {
	table := map[string]any{
		"log.New": func(w io.Writer, prefix string, flags int) *log.Logger {
			l := log.New(w, prefix, flags)
			SetLogOutput(l, w)
			return l
		},
		"log.SetOutput":           func(w io.Writer) { SetLogOutput(log.Default(), w) },
		"(*log.Logger).SetOutput": SetLogOutput,
		"log.Writer":              func() io.Writer { return logWriterOf(log.Default()) },
		"(*log.Logger).Writer":    logWriterOf,
		"log.Output":              func(depth int, s string) error { return logOutput(log.Default(), depth, s) },
		"(*log.Logger).Output":    logOutput,

		"log/slog.NewTextHandler": func(w io.Writer, o *slog.HandlerOptions) *slog.TextHandler {
			return slog.NewTextHandler(w, withSites(o))
		},
		"log/slog.NewJSONHandler": func(w io.Writer, o *slog.HandlerOptions) *slog.JSONHandler {
			return slog.NewJSONHandler(w, withSites(o))
		},
		"(log/slog.Record).Source": recordSource,
		"(*log/slog.Logger).Log":   logRecord,
		"log/slog.Log": func(ctx context.Context, level slog.Level, message string, args ...any) {
			logRecord(slog.Default(), ctx, level, message, args...)
		},
		"(*log/slog.Logger).LogAttrs": logAttrs,
		"log/slog.LogAttrs": func(ctx context.Context, level slog.Level, message string, attrs ...slog.Attr) {
			logAttrs(slog.Default(), ctx, level, message, attrs...)
		},
	}
	for name, level := range map[string]slog.Level{"Debug": slog.LevelDebug, "Info": slog.LevelInfo, "Warn": slog.LevelWarn, "Error": slog.LevelError} {
		table["(*log/slog.Logger)."+name+"Context"] = func(l *slog.Logger, ctx context.Context, message string, args ...any) {
			logRecord(l, ctx, level, message, args...)
		}
		table["(*log/slog.Logger)."+name] = func(l *slog.Logger, message string, args ...any) {
			logRecord(l, context.Background(), level, message, args...)
		}
		table["log/slog."+name+"Context"] = func(ctx context.Context, message string, args ...any) {
			logRecord(slog.Default(), ctx, level, message, args...)
		}
		table["log/slog."+name] = func(message string, args ...any) {
			logRecord(slog.Default(), context.Background(), level, message, args...)
		}
	}
	return table
})

// loggedFrom returns nil in a goroutine that runs a library's code.
func loggedFrom() *source.Site {
	t := Current()
	return cmp.Or(t.logging, t.Site())
}

// SetLogOutput makes l write to w, naming cells where it would name files.
func SetLogOutput(l *log.Logger, w io.Writer) {
	if w != io.Discard { // for which log skips its work
		w = logWriter{l, w}
	}
	l.SetOutput(w)
}

type logWriter struct {
	logger *log.Logger
	to     io.Writer
}

func logWriterOf(l *log.Logger) io.Writer {
	if w, ok := l.Writer().(logWriter); ok {
		return w.to
	}
	return l.Writer()
}

// Write is given one whole entry.
func (w logWriter) Write(entry []byte) (int, error) {
	flags := w.logger.Flags()
	if flags&(log.Lshortfile|log.Llongfile) == 0 {
		return w.to.Write(entry)
	}
	// What stands before the file has the same length in every entry.
	var lead bytes.Buffer
	log.New(&lead, "", flags&^(log.Lshortfile|log.Llongfile)).Print()
	start := lead.Len() - len("\n")
	if flags&log.Lmsgprefix == 0 {
		start += len(w.logger.Prefix())
	}
	start = min(start, len(entry))
	site, length := loggedFrom(), bytes.Index(entry[start:], []byte(": "))
	if site == nil || length < 0 || Current().logging == nil && bytes.HasPrefix(entry[start:], []byte("???:")) {
		return w.to.Write(entry)
	}
	_, err := w.to.Write(slices.Concat(entry[:start], []byte(site.Line()), entry[start+length:]))
	return len(entry), err
}

// logOutput gives log's "???" for the callers that a cell cannot see.
func logOutput(l *log.Logger, depth int, s string) error {
	if depth > 1 {
		depth = math.MaxInt16
	}
	return l.Output(depth, s)
}

func logRecord(l *slog.Logger, ctx context.Context, level slog.Level, message string, args ...any) {
	if ctx = cmp.Or(ctx, context.Background()); !l.Enabled(ctx, level) {
		return
	}
	t := Current()
	defer func(outer *source.Site) { t.logging = outer }(t.logging)
	t.logging = t.Site()
	record := slog.NewRecord(time.Now(), level, message, counterOf(t.logging))
	record.Add(args...)
	_ = l.Handler().Handle(ctx, record) // as slog does
}

func logAttrs(l *slog.Logger, ctx context.Context, level slog.Level, message string, attrs ...slog.Attr) {
	args := make([]any, len(attrs))
	for i, attr := range attrs {
		args[i] = attr
	}
	logRecord(l, ctx, level, message, args...)
}

func recordSource(r slog.Record) *slog.Source {
	if r.PC == 0 {
		return nil
	}
	frame := frameAt(r.PC)
	return &slog.Source{Function: frame.Function, File: frame.File, Line: frame.Line}
}

func withSites(options *slog.HandlerOptions) *slog.HandlerOptions {
	if options == nil || !options.AddSource {
		return options
	}
	changed, replace := *options, options.ReplaceAttr
	changed.ReplaceAttr = func(groups []string, a slog.Attr) slog.Attr {
		if a.Key == slog.SourceKey && len(groups) == 0 {
			if _, builtIn := a.Value.Any().(*slog.Source); builtIn && loggedFrom() != nil {
				a.Value = slog.AnyValue(recordSource(slog.Record{PC: counterOf(loggedFrom())}))
			}
		}
		if replace != nil {
			return replace(groups, a)
		}
		return a
	}
	return &changed
}
