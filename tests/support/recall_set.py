"""Two small sets for judging automatic recall, written and labelled by a language model.

Each is one project's past. A conversation is (prompt, answer, later prompts that it would help
with). It counts as relevant to those alone, so its neighbours on a like subject count against a
result. The prompts of `NEW` are of the same project, and no conversation is relevant to them.
The floor was chosen on `CALIBRATION` only.
"""

# ruff: noqa: E501

CALIBRATION = [
    (
        "Customers get logged out at random, a few minutes after signing in.",
        "The two web nodes signed session cookies with different secrets. Both now read SESSION_KEY.",
        ["people keep losing their login again", "where is the cookie signing secret configured?"],
    ),
    (
        "Add password reset by email.",
        "Reset links carry a one-time token that expires after 30 minutes; only its hash is stored.",
        ["make the forgot-password link last an hour", "is the reset token stored in plain text?"],
    ),
    (
        "The order list page takes eight seconds to load.",
        "It made one query per order for the customer. With select_related it makes two, in 200 ms.",
        ["the orders page is slow again", "look for more N+1 queries like the one we fixed"],
    ),
    (
        "Stripe sometimes charges a customer twice.",
        "Our retry sent the payment again. Each charge now has an idempotency key, the order id.",
        ["a buyer says she was billed two times", "do refunds need an idempotency key too?"],
    ),
    (
        "Invoice totals are off by a cent.",
        "Prices were floats. They are Decimals now, and VAT is rounded half up for each line.",
        ["how do we round tax?", "the credit note's sum differs from the invoice by 0.01"],
    ),
    (
        "Our Docker build takes ten minutes in CI.",
        "I copy the lock file before the source, so the dependency layer is cached. It takes 90 s.",
        ["speed up the image build for the worker as well", "why is the pip layer not cached?"],
    ),
    (
        "test_checkout fails about one run in five.",
        "It depended on the wall clock near midnight UTC. It freezes time now.",
        ["the checkout test is flaky again", "which tests break around midnight?"],
    ),
    (
        "Let sellers upload product photos.",
        "Uploads go straight to S3 with presigned URLs, and a task makes 300 px thumbnails in WebP.",
        ["make the thumbnails larger", "image upload gives 403 from the bucket"],
    ),
    (
        "Should we use Elasticsearch for product search?",
        "Not at 40,000 products. Postgres full-text search with a GIN index is enough.",
        ["why didn't we go with Elastic?", "searching the catalogue should tolerate typos"],
    ),
    (
        "Two people could buy the last item at the same time.",
        "Stock is now decremented under SELECT FOR UPDATE, with a check that it stays at 0 or more.",
        ["we oversold a product on Friday", "is there still a race on inventory?"],
    ),
    (
        "Order confirmation emails land in spam.",
        "The domain had no DKIM record, and SPF left out the mail provider. Here are the DNS entries.",
        ["gmail marks our newsletter as junk", "set up DMARC"],
    ),
    (
        "Limit how often one client can call the public API.",
        "A token bucket in Redis allows 100 requests a minute for each key, then answers 429.",
        ["a partner is being throttled, raise their quota", "add Retry-After to the 429 response"],
    ),
]
CALIBRATION_NEW = [
    "add a dark mode to the storefront",
    "upgrade Django to the latest release",
    "write a changelog entry for this week",
    "let customers keep a wish list",
    "translate the footer into German",
    "set up pre-commit hooks for formatting",
    "add discount coupons that expire",
    "show a map of our pickup points",
    "rename the utils module to helpers",
    "explain how the admin permissions work",
    "add a sitemap for search engines",
    "thanks, now commit all of this",
]

HELD_OUT = [
    (
        "The app crashes when I rotate the phone during a run.",
        "The activity was recreated and lost its tracker. The state lives in a ViewModel now.",
        ["turning the screen sideways resets the workout", "what survives a configuration change?"],
    ),
    (
        "Users say that we drain the battery.",
        "GPS was polled every second even when paused. It is batched every 5 s, and off in a pause.",
        ["power use is still too high on long hikes", "how often do we sample location?"],
    ),
    (
        "The distance is 10% longer than on a Garmin watch.",
        "Jitter in the fixes added up. I drop points less accurate than 20 m and use a Kalman filter.",
        ["a 5k shows up as 5.4 km", "tune the smoothing of the GPS track"],
    ),
    (
        "Workouts recorded offline vanish after syncing.",
        "The server's copy always won. Local changes now wait in an outbox and merge by revision.",
        ["a user lost a run made in airplane mode", "how are sync conflicts resolved?"],
    ),
    (
        "Connect to Bluetooth heart rate straps.",
        "It subscribes to the standard BLE characteristic 0x2A37, and reconnects with backoff.",
        ["the Polar chest strap keeps disconnecting", "add support for BLE cadence sensors"],
    ),
    (
        "The Room migration from 7 to 8 fails on old installs.",
        "SQLite could not drop the column, so the migration copies into a new table. It has a test.",
        ["write the database migration to version 9", "IllegalStateException on schema upgrade"],
    ),
    (
        "Reminder notifications never arrive on Android 13.",
        "It needs the POST_NOTIFICATIONS permission at run time. We ask after the first workout.",
        ["some people get no daily reminder", "when do we request the notification permission?"],
    ),
    (
        "The APK is 90 MB. Why?",
        "Map tiles were bundled, for four ABIs. With an app bundle and R8 the download is 24 MB.",
        ["the app's download size has grown again", "R8 strips a class that we need"],
    ),
    (
        "The history list stutters when I scroll.",
        "Each row drew its route on the main thread. They are cached bitmaps now, made off-thread.",
        ["scrolling the feed is janky", "clear the cached route previews when a run is edited"],
    ),
    (
        "Weekly totals are wrong for people in Australia.",
        "Weeks were cut in UTC. They now use the device's time zone and the locale's first day.",
        ["Monday's run is counted in last week", "do monthly stats respect the timezone?"],
    ),
    (
        "Export a workout so that Strava can read it.",
        "It writes GPX 1.1 with heart rate in the Garmin extension, and opens the share sheet.",
        ["also export as TCX", "Strava rejects our file"],
    ),
    (
        "Premium is not restored after reinstalling.",
        "We never queried past purchases. The billing client does at start, and acknowledges them.",
        ["a subscriber with a new phone lost the paid features", "handle refunds in Play billing"],
    ),
    (
        "TalkBack reads the start button as unlabelled.",
        "All icon buttons have content descriptions now, and touch targets of at least 48 dp.",
        ["make the charts usable with a screen reader", "run an accessibility audit"],
    ),
    (
        "The release build cannot be signed on GitHub Actions.",
        "The keystore is a base64 secret, decoded to a temporary file that Gradle reads.",
        ["rotate the signing key in CI", "the release workflow cannot find the keystore"],
    ),
    (
        "Let people choose miles instead of kilometres.",
        "Everything is stored in metres, and converted only in UnitFormatter, by a preference.",
        ["show elevation in feet for imperial users", "pace should be minutes per mile in the US"],
    ),
    (
        "Routes reveal where people live.",
        "Shared routes now hide the first and last 200 m, around a randomly shifted centre.",
        ["let users set the radius of the privacy zone", "can strangers see my home on the map?"],
    ),
]
HELD_OUT_NEW = [
    "add a dark theme",
    "bump the Kotlin version",
    "design an onboarding flow with three screens",
    "let users sign in with Google",
    "add badges for streaks",
    "make a home screen widget",
    "fix the lint warnings in the settings package",
    "translate the app into Japanese",
    "show the weather before a run",
    "replace Dagger with Koin",
    "add voice cues for interval training",
    "write the README",
    "track the mileage of shoes",
    "let friends comment on a workout",
    "what does this repository do?",
    "looks good, open a pull request",
]
