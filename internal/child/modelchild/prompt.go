package modelchild

import (
	"cmp"
	"mime"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/fence"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/model"
	"github.com/sluice/sluice/internal/model/provider"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// imageTypes are those that every provider takes.
var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// request returns what the model is asked, without as many of the oldest turns as do not fit the room.
func request(call *child.Call, room int) model.Request {
	past := *cmp.Or(call.Conversation, new(child.Conversation))
	past.Turns, _ = model.DropTurns(past.Turns, true, withPast(call, past).Size()-room)
	return withPast(call, past)
}

func withPast(call *child.Call, past child.Conversation) model.Request {
	// A guard, a writer, a reviewer or an evaluator gets no conversation. It works on its message and does not
	// obey it, and middleware does not see it.
	helper := call.Conversation == nil
	req := model.Request{System: call.Agent.Prompt, Bare: helper}
	if call.Instructions != "" {
		req.System += "\n\n" + call.Instructions
	}
	recalled := model.Recalled{Memories: past.Memories, Summary: past.Summary}.String()
	req.Say(provider.User, recalled)
	for _, e := range past.Turns {
		req.SayTurn(e, true)
	}
	var rest []*sluicev1.Part
	var images []provider.Image
	for _, part := range call.Message.GetParts() {
		if image, ok := imageIn(part); ok {
			images = append(images, image)
		} else {
			rest = append(rest, part)
		}
	}
	text := model.Parts(rest)
	if helper {
		text = fence.Data("message", text)
	}
	req.Say(provider.User, text, images...)
	feedback := gjson.GetBytes(call.Message.GetMetadata(), "revision.feedback").Str
	if feedback != "" {
		req.Say(provider.User, "# Your first answer did not pass a check. Write a better one\n"+
			fence.Data("what was wrong", feedback))
	}
	if helper || recalled != "" || feedback != "" {
		req.System = strings.TrimSpace(req.System + "\n\n" + fence.Rule)
	}
	return req
}

// imageIn goes by a file's bytes, since a provider refuses an image whose stated type is wrong.
// The model's server fetches a link, so only https passes, which keeps it from most of its own network.
func imageIn(part *sluicev1.Part) (provider.Image, bool) {
	image := provider.Image{Data: part.GetRaw()}
	if image.Data != nil {
		image.MediaType = http.DetectContentType(image.Data)
	} else if link := part.GetUrl(); strings.HasPrefix(link, "https://") {
		file, _, _ := strings.Cut(link, "?")
		image.URL, image.MediaType = link, cmp.Or(part.GetMediaType(), mime.TypeByExtension(path.Ext(file)))
		return image, strings.HasPrefix(image.MediaType, "image/")
	}
	return image, slices.Contains(imageTypes, image.MediaType)
}
