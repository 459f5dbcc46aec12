package gateway

import "time"

func (s *Service) SetPatience(d time.Duration) { s.patience = d }
