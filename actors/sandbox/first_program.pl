# The same program as first_program.py, which explains it. It loads no module, so it starts at once.

sub must {
    return $_[0] if defined $_[0] && $_[0] >= 0;
    print STDERR "the sandbox could not be set up, so nothing was run: $!\n";
    exit 1;
}

my ($clone, $prctl) = map { 0 + $_ } splice @ARGV, 0, 2;
my ($handled, $filter) = map { pack "H*", $_ } splice @ARGV, 0, 2;
opendir my $descriptors, "/proc/self/fd" or must -1;
syscall 436, 0 + $_, 0 + $_, 0    # close_range
    for grep { readlink("/proc/self/fd/$_") =~ /^(user|pid):/ } readdir $descriptors;
must syscall $prctl, 38, 1, 0, 0, 0;    # PR_SET_NO_NEW_PRIVS
my $ruleset = must syscall 444, $handled, length $handled, 0;    # landlock_create_ruleset
while ((my $word = shift @ARGV) ne "--") {
    my ($rights, $path) = split /:/, $word, 2;
    sysopen my $place, $path, 010000000 or must -1;    # O_PATH
    must syscall 445, $ruleset, 1, my $rule = pack("Ql", $rights, fileno $place), 0;
}
must syscall 446, $ruleset, 0;    # landlock_restrict_self
must syscall $prctl, 22, 2, my $program = pack("S x6 P", length($filter) / 8, $filter), 0, 0;

$ENV{ substr $_, length "REPRISE_CONFINED_" } = delete $ENV{$_}
    for grep /^REPRISE_CONFINED_/, keys %ENV;
my @command = @ARGV;
my @signals = qw(HUP INT QUIT TERM PIPE);
@SIG{@signals} = ("IGNORE") x @signals;
$0 = "reprise-sandbox";
pipe my $status, my $report or must -1;
if (must syscall $clone, 0x8000 | 17, 0, 0, 0, 0) {    # CLONE_PARENT | SIGCHLD
    close $report;
    sysread $status, my $code, 1 or exit 137;
    exit ord $code;
}
must syscall $prctl, 36, 1, 0, 0, 0;    # PR_SET_CHILD_SUBREAPER
my $shell = must fork;
if (!$shell) {
    @SIG{@signals} = ("DEFAULT") x @signals;
    exec { $command[0] } @command or must -1;
}
while ((my $ended = wait) > 0) {
    syswrite $report, chr($? & 127 ? 128 + ($? & 127) : $? >> 8) if $ended == $shell;
}
