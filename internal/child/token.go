package child

import (
	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/tooltoken"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func (c *Call) withoutToken(text string) string {
	if c.ToolAccess == nil {
		return text
	}
	return tooltoken.Hide(text, c.ToolAccess.Token)
}

// hideToken takes the token out of all that an agent has said, before anything else reads that. The texts
// are searched as one, since a reader joins them.
func (c *Call) hideToken(result *meshv1.Result) {
	if c.ToolAccess == nil {
		return
	}
	c.usage = gjson.Parse(c.withoutToken(c.usage.Raw))
	if result == nil {
		return
	}
	hide := func(content []byte) []byte { return []byte(c.withoutToken(string(content))) }
	result.ErrorText = c.withoutToken(result.GetErrorText())
	text := c.withoutToken(sluicev1.Text(result.GetParts()))
	for i, original := range result.GetParts() {
		part := proto.CloneOf(original)
		switch content := part.GetContent().(type) {
		case *sluicev1.Part_Text:
			content.Text, text = text[:len(content.Text)], text[len(content.Text):]
		case *sluicev1.Part_Data:
			content.Data = hide(content.Data)
		case *sluicev1.Part_Raw:
			content.Raw = hide(content.Raw)
		case *sluicev1.Part_Url:
			content.Url = c.withoutToken(content.Url)
		}
		part.Filename, part.MediaType = c.withoutToken(part.GetFilename()), c.withoutToken(part.GetMediaType())
		part.Metadata = hide(part.GetMetadata())
		result.Parts[i] = part
	}
}
