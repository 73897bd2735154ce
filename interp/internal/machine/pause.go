package machine

// Paused reports whether the job's subtasks are waiting for its build.
func (j *Job) Paused() bool {
	pause := j.pause.Load()
	return pause != nil && (*pause).Err() == nil
}
