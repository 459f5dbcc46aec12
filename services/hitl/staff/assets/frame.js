// Tells the server the browser's time zone, in which it shows times and reads dates.
"use strict";

{
  const page = document.documentElement.dataset;
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const cookie = `sluice-zone=${zone}`;
  const told = () => document.cookie.split("; ").includes(cookie);
  if (zone && zone !== page.zone && !told()) {
    document.cookie = `${cookie}; path=/; max-age=31536000; samesite=lax`;
    // Without cookies, this would go on for ever.
    if (told() && !("posted" in page)) {
      location.reload();
    }
  }
}
