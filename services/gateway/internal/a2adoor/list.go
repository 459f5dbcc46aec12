package a2adoor

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
)

const (
	defaultPage, largestPage = 50, 100
	// The mesh lists by creation and A2A by last change, so tasks are fetched, sorted and
	// counted one window at a time.
	windowTasks = 200
)

// A bookmark is the content of a page token.
type bookmark struct {
	// Window is the mesh's page token, and Passed counts the tasks of the windows before it.
	Window string
	Passed int
	// Changed and Task name the last task that was returned, if one of this window was.
	Changed time.Time
	Task    string
}

func markOf(task *sluicev1.Task) bookmark {
	return bookmark{Changed: task.GetUpdatedAt().AsTime(), Task: task.GetTaskId()}
}

func (b bookmark) compare(other bookmark) int {
	return cmp.Or(other.Changed.Compare(b.Changed), cmp.Compare(b.Task, other.Task))
}

func (b bookmark) token() string {
	text, _ := json.Marshal(b) // Its time came from a valid timestamp.
	return base64.RawURLEncoding.EncodeToString(text)
}

func (c *call) list(ctx context.Context, req *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	size := cmp.Or(req.PageSize, defaultPage)
	if size < 1 || size > largestPage {
		return nil, invalid("a2a.page_size", "limit", largestPage)
	}
	length, err := c.historyLength(req.HistoryLength, 0)
	if err != nil {
		return nil, err
	}
	var at bookmark
	if text, err := base64.RawURLEncoding.DecodeString(req.PageToken); err != nil ||
		len(text) > 0 && json.Unmarshal(text, &at) != nil {
		return nil, invalid("api.page_token")
	}
	res := &a2a.ListTasksResponse{Tasks: []*a2a.Task{}, PageSize: size}
	query := &sluicev1.ListRequest{ContextId: req.ContextID, PageSize: windowTasks, PageToken: at.Window}
	for ours, theirs := range states {
		if theirs == req.Status {
			query.State = ours
		}
	}
	if states[query.GetState()] != req.Status {
		return res, nil // No task here is ever rejected, or waits for credentials.
	}
	window, err := c.List(ctx, query)
	if err != nil {
		return nil, err
	}
	tasks := slices.DeleteFunc(window.GetTasks(), func(task *sluicev1.Task) bool {
		return req.StatusTimestampAfter != nil && markOf(task).Changed.Before(*req.StatusTimestampAfter)
	})
	res.TotalSize = at.Passed + len(tasks)
	tasks = slices.DeleteFunc(tasks, func(task *sluicev1.Task) bool {
		return at.Task != "" && markOf(task).compare(at) <= 0
	})
	slices.SortFunc(tasks, func(a, b *sluicev1.Task) int { return markOf(a).compare(markOf(b)) })
	histories, passed, err := c.histories(ctx, tasks[:min(size, len(tasks))], length)
	if err != nil {
		return nil, err
	}
	page := tasks[:passed]
	if req.IncludeArtifacts {
		page, passed, err = c.Page(ctx, page)
	}
	if err == nil && length > 0 {
		var parts []*sluicev1.Part
		for _, task := range page {
			parts = append(append(parts, core.PartsOf(task)...), partsIn(histories[task.GetTaskId()])...)
		}
		err = c.Reserve(ctx, parts)
	}
	if err != nil {
		return nil, err
	}
	if passed < len(tasks) {
		next := markOf(tasks[passed-1])
		next.Window, next.Passed = at.Window, at.Passed
		res.NextPageToken = next.token()
	} else if window.GetNextPageToken() != "" {
		res.NextPageToken = bookmark{Window: window.GetNextPageToken(), Passed: res.TotalSize}.token()
	}
	for _, task := range page {
		converted, err := c.convert(ctx, task, histories[task.GetTaskId()])
		if err != nil {
			return nil, err
		}
		res.Tasks = append(res.Tasks, converted)
	}
	return res, nil
}
