package interp

import "fmt"

// leaveDetached lists the jobs that will run on without the session, and returns the others.
func (s *Session) leaveDetached() (others []*Job) {
	for _, job := range s.Jobs() {
		if job.Ended() || !job.client.Detached() {
			others = append(others, job)
			continue
		}
		job.hold() // its end is no longer this session's news
		s.latest.Load().note(fmt.Sprintf("job %d (%s) is left running: %s", job.ID, job.client.Name(), job.client.URL()))
	}
	return others
}
