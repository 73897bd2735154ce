package inspect

import (
	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/internal/inside"
)

// HasUnreadResults reports whether a job was started by CollectAsync, and nothing consumes its results.
func HasUnreadResults(client *engine.JobClient) bool { return inside.HasUnreadResults(client) }
