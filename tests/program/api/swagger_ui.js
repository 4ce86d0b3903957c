// Drives Swagger UI as a reader does who types nothing.
window.tour = {
    operations: () => [...document.querySelectorAll('.opblock')],

    async until(find) {
        for (;;) {
            const found = find();
            if (found) return found;
            await new Promise(wake => setTimeout(wake, 20));
        }
    },

    // Returns the call, and the choices of media type or example that it has.
    async open(position) {
        this.block = this.operations()[position];
        this.block.querySelector('.opblock-summary-control').click();
        // The button is drawn at once, and the rest when the operation's references are resolved.
        await this.until(() => this.block.querySelector('.responses-table .response'));
        const text = part => this.block.querySelector(`.opblock-summary-${part}`).textContent;
        const options = selector => [...this.block.querySelectorAll(`${selector} option`)];
        const choices = selector => options(selector).map(option => [selector, option.value]);
        return {
            call: `${text('method')} ${text('path').replaceAll('\u200b', '')}`,
            mediaTypes: choices('.body-param-content-type select'),
            examples: choices('.examples-select select'),
        };
    },

    async choose(selector, value) {
        const select = this.block.querySelector(selector);
        select.value = value;
        select.dispatchEvent(new Event('change', {bubbles: true}));
        await new Promise(requestAnimationFrame);
    },

    async execute() {
        const reply = () => this.block.querySelector('.live-responses-table .response');
        this.block.querySelector('.btn-clear')?.click();
        await this.until(() => !reply());
        this.block.querySelector('.execute').click();
        const row = await this.until(reply);
        return {
            status: parseInt(row.querySelector('.response-col_status').textContent),
            body: row.querySelector('.highlight-code pre')?.textContent ?? '',
        };
    },

    close() {
        this.block.querySelector('.opblock-summary-control').click();
    },
};
