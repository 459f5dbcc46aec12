package staff

import (
	"errors"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/api/explanation"
	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/api/timeline"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/turn/pause"
)

var taskPages = []string{"tasks", "task", "conversation"}

type taskList struct {
	staffapi.Tasks
	States, ErrorCodes, People []string
}

func (s *Server) tasksPage(v *visit) error {
	page, err := s.tasks(v.Request, v.who)
	if err != nil {
		return err
	}
	// What was typed for a user may be the id of a task.
	if id := strings.TrimSpace(v.URL.Query().Get("user")); len(page.Tasks) == 0 && subjects.ValidID(id) {
		v.SetPathValue("id", id)
		if _, _, err := s.task(v.Request, v.who); err == nil {
			return v.redirect("/tasks/" + id)
		}
	}
	users, err := s.recentUsers(v)
	if err == nil {
		s.render(v, "tasks", v.say("tasks.title"), taskList{page, taskStates, explanation.ErrorCodes(), users}, nil)
	}
	return err
}

type taskView struct {
	staffapi.Explanation
	// Steps are there for as long as the journal has them.
	Steps []timeline.Step
	// Open has the ids of the pauses that the viewer may open.
	Open             map[string]bool
	ConversationRole string
}

func (s *Server) taskPage(v *visit) error {
	e, err := s.explainTask(v.Request, v.who)
	if err != nil {
		return err
	}
	entries, err := s.bus.Journal.Trace(v.Context(), v.who.Tenant, e.TaskID)
	if err != nil {
		return err
	}
	open, err := s.openPauses(v, e)
	if err != nil {
		return err
	}
	page := taskView{e, timeline.Steps(entries), open, v.project.Staff.ConversationRole}
	s.render(v, "task", v.say("explained.title", "id", e.TaskID), page, nil)
	return nil
}

func (s *Server) openPauses(v *visit, e staffapi.Explanation) (map[string]bool, error) {
	st, err := s.store(v.Context())
	if err != nil || e.User == v.who.User {
		return nil, err
	}
	open := map[string]bool{}
	for _, p := range e.Pauses {
		record, err := st.Pause(v.Context(), v.who.Tenant, p.ID)
		if err != nil && !errors.Is(err, store.ErrNoPause) {
			return nil, err
		}
		open[p.ID] = record.GetPause().GetStaff() && slices.Contains(v.who.Roles, record.GetPause().GetRole())
	}
	return open, nil
}

type conversationView struct {
	staffapi.Conversation
	TaskID, Earlier string
}

func (s *Server) conversationPage(v *visit) error {
	c, err := s.conversation(v.Request, v.who)
	if err != nil {
		return err
	}
	for i, e := range c.Exchanges {
		// The text of a pause says to people what its data says to programs.
		c.Exchanges[i].Answer = slices.DeleteFunc(e.Answer, pause.Reserved)
	}
	page := conversationView{Conversation: c, TaskID: strings.TrimSpace(v.PathValue("id"))}
	if c.NextPageToken != "" {
		page.Earlier = link(v.URL.Path, v.URL.Query(), "pageToken", c.NextPageToken)
	}
	s.render(v, "conversation", v.say("conversation.title"), page, nil)
	return nil
}
