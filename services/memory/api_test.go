package memory_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func TestLookUps(t *testing.T) {
	onBothStores(t, func(t *testing.T, start starter) {
		m := start(scripted(t, nil), "")
		var ids []string
		for _, text := range []string{"one", "ask", "three"} {
			ids = append(ids, m.Ask(text).GetTaskId())
		}
		var listed []string
		for req := (&sluicev1.ListRequest{User: meshtest.User, PageSize: 2}); ; {
			page := &sluicev1.ListResponse{}
			m.Request("list", req, page)
			for _, task := range page.GetTasks() {
				listed = slices.Insert(listed, 0, task.GetTaskId())
			}
			req.PageToken = page.GetNextPageToken()
			if req.GetPageToken() == "" {
				break
			}
		}
		if !slices.Equal(listed, ids) {
			t.Errorf("listed %v, want %v", listed, ids)
		}
		events := &sluicev1.EventsResponse{}
		m.Request("events", &sluicev1.EventsRequest{TaskId: ids[0], User: meshtest.User}, events)
		if len(events.GetEvents()) != 1 || events.GetSnapshot() != nil {
			t.Errorf("events: %v", events)
		}
		m.Request("events", &sluicev1.EventsRequest{TaskId: ids[0], After: 1}, events)
		if len(events.GetEvents()) != 0 || events.GetSnapshot() != nil {
			t.Errorf("events after the last: %v", events)
		}

		for want, failures := range map[string][]*sluicev1.Failure{
			sluicev1.CodeNotFound: {
				m.API("get", &sluicev1.GetRequest{TaskId: ids[0], User: "lee"}, &sluicev1.Task{}),
				m.API("get", &sluicev1.GetRequest{TaskId: "*"}, &sluicev1.Task{}),
				m.API("events", &sluicev1.EventsRequest{TaskId: ids[0], User: "lee"}, events),
				m.API("cancel", &sluicev1.CancelRequest{TaskId: "unknown", User: meshtest.User}, &sluicev1.Task{}),
			},
			sluicev1.CodeInvalidRequest: {
				m.API("list", &sluicev1.ListRequest{PageToken: "?"}, &sluicev1.ListResponse{}),
				m.API("upload", &sluicev1.UploadRequest{TaskId: "a.b", Raw: []byte("x")}, &sluicev1.UploadResponse{}),
				m.API("delete", &sluicev1.GetRequest{}, &sluicev1.Task{}),
			},
		} {
			for i, f := range failures {
				if f.GetErrorCode() != want {
					t.Errorf("request %d: want %s, got %v", i, want, f)
				}
			}
		}
	})
}

func TestPartsLargerThanAMessageGoThereAndBack(t *testing.T) {
	onBothStores(t, func(t *testing.T, start starter) {
		m := start(scripted(t, nil), "")
		c, err := client.New(m.Conn, m.ID)
		if err != nil {
			t.Fatal(err)
		}
		text, file := strings.Repeat("가나다 ", 130_000), bytes.Repeat([]byte{0, 255, 7}, 500_000)
		task, err := c.Send(m.Context(),
			meshtest.Message(sluicev1.TextPart(text), sluicev1.FilePart("big.bin", "application/octet-stream", file)))
		if err != nil {
			t.Fatal(err)
		}
		task = m.Await(&sluicev1.Submit{TaskId: task.GetTaskId()})
		meshtest.InState(t, task, sluicev1.State_STATE_COMPLETED)
		download := func(user, chunk string) ([]byte, *sluicev1.Failure) {
			res := &sluicev1.DownloadResponse{}
			f := m.API("download", &sluicev1.DownloadRequest{TaskId: task.GetTaskId(), User: user, Chunk: chunk}, res)
			return res.GetRaw(), f
		}
		for i, want := range [][]byte{[]byte(text), file} {
			var got []byte
			for _, chunk := range task.GetArtifact().GetParts()[i].GetBlob().GetChunks() {
				raw, _ := download(meshtest.User, chunk)
				got = append(got, raw...)
				if _, f := download("lee", chunk); f.GetErrorCode() != sluicev1.CodeNotFound {
					t.Errorf("another user's download: %v", f)
				}
			}
			if !bytes.Equal(got, want) {
				t.Errorf("part %d came back as %d bytes, want %d", i, len(got), len(want))
			}
		}
		// The request as it was uploaded has not passed the input policy, and an envelope holds anything.
		shown := append(m.Trace(task.GetTaskId())[0].Envelope.GetRequest().GetParts(), task.GetArtifact().GetParts()...)
		stored, err := m.Bus.Blobs.List(m.Context(), meshtest.Tenant, task.GetTaskId())
		refused := 0
		for _, chunk := range stored[bus.TaskRef{Tenant: meshtest.Tenant, Task: task.GetTaskId()}] {
			isShown := slices.ContainsFunc(shown, func(p *sluicev1.Part) bool {
				return slices.Contains(p.GetBlob().GetChunks(), chunk)
			})
			if _, f := download(meshtest.User, chunk); f != nil {
				refused++
			} else if !isShown && (bus.IsWork(chunk) || bus.IsUpload(chunk)) {
				t.Errorf("the chunk %s was not released, and can be downloaded", chunk)
			}
		}
		if refused == 0 {
			t.Errorf("no chunk of %v was refused: %v", stored, err)
		}
	})
}
